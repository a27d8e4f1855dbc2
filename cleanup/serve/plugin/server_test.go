package plugin

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	executorplugins "github.com/argoproj/argo-workflows/v3/pkg/plugins/executor"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/text"
)

const (
	token     = "secret"
	stopStep  = `{"action": "stop"}`
	executeAt = "/api/v1/template.execute"
)

func quiet() *logrus.Logger {
	log := logrus.New()
	log.SetOutput(io.Discard)
	return log
}

// agent calls the plugin as Argo's agent does.
type agent struct {
	t       *testing.T
	steps   *steps
	handler http.Handler
}

func newAgent(t *testing.T, sweep sweepFunc) *agent {
	steps := newSteps(sweep, quiet())
	t.Cleanup(steps.close)
	return &agent{t: t, steps: steps, handler: newHandler(Options{Token: token}, steps, quiet())}
}

func (a *agent) post(ctx context.Context, authorization, raw string) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, executeAt, strings.NewReader(raw))
	r.Header.Set("Authorization", authorization)
	w := httptest.NewRecorder()
	a.handler.ServeHTTP(w, r)
	return w
}

func (a *agent) call(step string) (reply executorplugins.ExecuteTemplateReply) {
	w := a.post(a.t.Context(), "Bearer "+token, body(ourWorkflow, step))
	assert.NoError(a.t, json.Unmarshal(w.Body.Bytes(), &reply), w.Body.String())
	return reply
}

func neverSweeps(t *testing.T) sweepFunc {
	return func(context.Context, request, func(progress)) error {
		t.Error("the call started work")
		return nil
	}
}

func TestOnlyTheAgentsTokenIsAccepted(t *testing.T) {
	a := newAgent(t, neverSweeps(t))
	for _, authorization := range []string{"", "Bearer ", token, "Bearer secre", "Bearer secret2", "Basic secret"} {
		assert.Equal(t, http.StatusForbidden, a.post(t.Context(), authorization, body(ourWorkflow, stopStep)).Code, authorization)
	}
	assert.ErrorContains(t, Serve(t.Context(), nil, nil, Options{}, quiet()), "token is empty")
}

func TestAnotherPluginsStepIsPassedOnUpToTheSizeLimit(t *testing.T) {
	a := newAgent(t, neverSweeps(t))
	raw := `{"template": {"plugin": {"slack": {"action": "stop"}}}}`
	raw += strings.Repeat(" ", maxRequestBytes-len(raw))
	w := a.post(t.Context(), "Bearer "+token, raw)
	assert.Equal(t, http.StatusOK, w.Code)
	assert.JSONEq(t, "{}", w.Body.String())

	w = a.post(t.Context(), "Bearer "+token, raw+" ")
	assert.Equal(t, http.StatusRequestEntityTooLarge, w.Code)
	assert.Contains(t, w.Body.String(), "3 MiB")
}

func TestARefusedStepFailsAndIsNotRequeued(t *testing.T) {
	a := newAgent(t, neverSweeps(t))
	for step, cause := range map[string]string{`{"action": "delete"}`: "plugin.allowDelete", `{"action": "\u001b[2J"}`: `\x1b[2J`} {
		reply := a.call(step)
		assert.Equal(t, wfv1.NodeFailed, reply.Node.Phase)
		assert.Contains(t, reply.Node.Message, cause)
		assert.Nil(t, reply.Requeue)
	}
}

func TestServeLeavesNothingBehindWhenTheAPIServerHangs(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	defer api.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r, err := http.NewRequest(http.MethodPost, "http://"+listener.Addr().String()+executeAt, strings.NewReader(body(ourWorkflow, `{"action": "delete"}`)))
	require.NoError(t, err)
	r.Header.Set("Authorization", "Bearer "+token)
	r.Close = true
	go func() {
		if response, err := http.DefaultClient.Do(r); err == nil {
			response.Body.Close()
		}
	}()
	assert.NoError(t, Serve(ctx, listener, &rest.Config{Host: api.URL}, Options{Token: token, AllowDelete: true, Settings: settings.Default()}, quiet()))
}

func FuzzRequest(f *testing.F) {
	f.Add(body(ourWorkflow, `{"action": "stop", "selector": "a in (b), !c", "phases": ["Running"], "timeout": "1m"}`))
	f.Add(body(ourWorkflow, `{"`+strings.Repeat("é", maxMessageBytes)+`": 1}`))
	f.Add(`{"template": {"steps": [[{"withItems": [1, {}]}]], "inputs": {"parameters": [{"value": 1}]}, "plugin": null}}`)
	for step := range badSteps {
		f.Add(body(ourWorkflow, step))
	}
	f.Fuzz(func(t *testing.T, raw string) {
		a := newAgent(t, func(_ context.Context, r request, _ func(progress)) error {
			assert.Equal(t, stopAction, r.action)
			assert.NotContains(t, []string{r.workflow.Namespace, r.workflow.Name, r.workflow.UID}, "")
			assert.False(t, strings.ContainsAny(r.workflow.Namespace+r.workflow.Name, "/,=!( "))
			assert.True(t, r.timeout >= shortestTimeout && r.timeout <= longestTimeout)
			return nil
		})
		w := a.post(t.Context(), "Bearer "+token, raw)
		shown := strings.TrimSuffix(w.Body.String(), "\n")
		if w.Code == http.StatusOK {
			var reply executorplugins.ExecuteTemplateReply
			require.NoError(t, json.Unmarshal(w.Body.Bytes(), &reply))
			if reply.Node == nil {
				return
			}
			shown = reply.Node.Message
		} else {
			require.Contains(t, []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge}, w.Code)
		}
		assert.LessOrEqual(t, len(shown), maxMessageBytes)
		assert.Equal(t, text.Printable(shown), shown)
	})
}
