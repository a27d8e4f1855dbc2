// Package plugin is an Argo executor plugin: it lets a step clean up the pods of its own workflow.
package plugin

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	executorplugins "github.com/argoproj/argo-workflows/v3/pkg/plugins/executor"
	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/settings"
)

const (
	// maxRequestBytes is the API server's own limit, which every template has already passed.
	// A lower one would fail large steps of other plugins, since the agent offers each step to all.
	maxRequestBytes = 3 << 20
	// callLimit is how long the agent waits for an answer.
	callLimit = 30 * time.Second
)

// Options configure the plugin.
type Options struct {
	// Token is what the agent must present.
	Token string
	// AllowDelete lets steps delete pods.
	AllowDelete bool
	// Settings say how to stop containers, and at what pace. Each step sets the scope and the modes.
	Settings settings.Settings
	// Finder finds the podsweep whose recipes and other settings for stops each step goes by.
	Finder state.Finder
}

// Serve answers Argo's agent on listener until ctx ends, and returns when all of its work has stopped.
func Serve(ctx context.Context, listener net.Listener, cluster *rest.Config, options Options, log logrus.FieldLogger) error {
	if options.Token == "" {
		return errors.New("the token is empty, which would let anyone in")
	}
	sweeper := &sweeper{cluster: cluster, settings: options.Settings, finder: options.Finder, allowDelete: options.AllowDelete, log: log}
	steps := newSteps(sweeper.sweep, log)
	defer steps.close()

	server := &http.Server{Handler: newHandler(options, steps, log), ReadTimeout: callLimit, WriteTimeout: callLimit, IdleTimeout: 5 * time.Minute}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return fmt.Errorf("serve %s: %w", listener.Addr(), err)
	}
	return nil
}

type handler struct {
	// authorization is a digest, so that comparing it does not give away even the token's length.
	authorization [sha256.Size]byte
	allowDelete   bool
	steps         *steps
	log           logrus.FieldLogger
}

func newHandler(options Options, steps *steps, log logrus.FieldLogger) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /api/v1/template.execute", &handler{
		authorization: sha256.Sum256([]byte("Bearer " + options.Token)), allowDelete: options.AllowDelete, steps: steps, log: log,
	})
	return mux
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	given := sha256.Sum256([]byte(r.Header.Get("Authorization")))
	if subtle.ConstantTimeCompare(given[:], h.authorization[:]) != 1 {
		http.Error(w, "podsweep: wrong token", http.StatusForbidden)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if tooLarge := new(http.MaxBytesError); errors.As(err, &tooLarge) {
		http.Error(w, fmt.Sprintf("podsweep: the request is larger than %d MiB", maxRequestBytes>>20), http.StatusRequestEntityTooLarge)
		return
	}
	var args executorplugins.ExecuteTemplateArgs
	if err == nil {
		err = json.Unmarshal(body, &args)
	}
	if err != nil {
		http.Error(w, message("podsweep: read the request: "+err.Error()), http.StatusBadRequest)
		return
	}
	reply := h.execute(r.Context(), args)
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(reply); err != nil {
		h.log.WithError(err).Warn("Cannot answer the agent")
	}
}

func (h *handler) execute(ctx context.Context, args executorplugins.ExecuteTemplateArgs) executorplugins.ExecuteTemplateReply {
	r, err := parseRequest(args)
	switch {
	case errors.Is(err, errNotOurs):
		return executorplugins.ExecuteTemplateReply{}
	case err == nil && r.action == deleteAction && !h.allowDelete:
		err = errors.New("action delete is not allowed: " + allowDeleteRemedy)
	}
	if err != nil {
		h.log.WithError(err).Warn("Refusing a step")
		return executorplugins.ExecuteTemplateReply{Node: &wfv1.NodeResult{Phase: wfv1.NodeFailed, Message: message("podsweep: " + err.Error())}}
	}

	reply := executorplugins.ExecuteTemplateReply{Node: h.steps.call(ctx, r).node(r.action)}
	// The agent would call again after a failure too, if it came with a delay.
	if reply.Node.Phase == wfv1.NodeRunning {
		reply.Requeue = &metav1.Duration{Duration: requeueAfter}
	}
	return reply
}
