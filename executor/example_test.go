package executor_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/executor"
	"github.com/podsweep/podsweep/test/execserver"
)

// exampleCluster stands in for a cluster that has the given pod. Its containers
// print each command, except that a container named "locked" refuses them.
func exampleCluster(pod *corev1.Pod) (config *rest.Config, stop func()) {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(pod) })
	mux.Handle(execserver.Pattern, &execserver.Handler{
		Fault: func(exec execserver.Exec) execserver.Fault {
			if exec.Container == "locked" {
				return execserver.Refuse(http.StatusForbidden, "exec is not allowed")
			}
			return nil
		},
		Run: func(exec execserver.Exec, stdout, _ io.Writer) error {
			_, err := fmt.Fprint(stdout, "ran ", strings.Join(exec.Command, " "))
			return err
		},
	})
	server := httptest.NewServer(mux)
	return &rest.Config{Host: server.URL}, server.Close
}

func ExampleExecutor_Exec() {
	config, stop := exampleCluster(nil)
	defer stop()

	e, err := executor.New(config, executor.Options{Timeout: 30 * time.Second})
	if err != nil {
		log.Panic(err)
	}
	target := executor.Target{Namespace: "argo", Pod: "train-1", Container: "main"}
	result, err := e.Exec(context.Background(), target, []string{"sync"})
	fmt.Println(result.Stdout, "over", result.Protocol, err)
	// Output: ran sync over spdy <nil>
}

func ExampleError() {
	config, stop := exampleCluster(nil)
	defer stop()

	e, err := executor.New(config, executor.Options{Protocol: executor.WebSocket})
	if err != nil {
		log.Panic(err)
	}
	target := executor.Target{Namespace: "argo", Pod: "train-1", Container: "locked", Node: "node-7"}
	_, err = e.Exec(context.Background(), target, []string{"sync"})

	var failure *executor.Error
	if errors.As(err, &failure) {
		fmt.Println(failure.Class)
		fmt.Println(failure)
	}
	// Output:
	// Permanent
	// exec in "argo/train-1/locked" on node "node-7" failed at stage upgrade over websocket: HTTP 403: "exec is not allowed"
}

func ExampleKillCommand() {
	pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{
		{Name: "main", Command: []string{"/var/run/argo/argoexec", "emissary", "--", "train"}},
		{Name: "istio-proxy"},
		{Name: "vault-agent"},
		{Name: "log-shipper"},
	}}}
	own := []executor.Recipe{{Container: "vault-agent", Command: []string{"pkill", "-%d", "vault"}}}
	for _, container := range pod.Spec.Containers {
		command, err := executor.KillCommand(pod, container.Name, syscall.SIGTERM, append(own, executor.DefaultRecipes()...))
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("%q\n", command)
	}
	// Output:
	// ["/var/run/argo/argoexec" "kill" "15" "1"]
	// ["pilot-agent" "request" "POST" "quitquitquit"]
	// ["pkill" "-15" "vault"]
	// ["/bin/sh" "-c" "kill -15 1"]
}

func ExampleSignalContainer() {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "argo", Name: "train-1", UID: "5f0c"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "log-shipper"}}},
	}
	config, stop := exampleCluster(pod)
	defer stop()

	fmt.Println(executor.SignalContainer(context.Background(), config, pod, "log-shipper", syscall.SIGTERM))
	// Output: <nil>
}
