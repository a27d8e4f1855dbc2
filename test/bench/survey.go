//go:build e2e

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/podsweep/podsweep/cleanup/command/pause"
	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/test/testenv"
)

// survey times podsweep report and the preview of a resume, each from its start to its exit, in turn with a bare list of the same pods.
func (b *bench) survey(e *testenv.Env) {
	account, pods := readerOfAll(e), fmt.Sprintf(" on %d pods", b.all)
	list := func() time.Duration { return b.bareList(b.all) }
	run := func(args ...string) []byte {
		result := e.PodsweepWith(testenv.Options{Account: account, Direct: true, Args: append(args, "--output=json")})
		b.must(result.Err())
		return []byte(result.Stdout)
	}
	b.againstAList(b.all, "report -A"+pods, list, func() int {
		var summary status.Summary
		b.must(json.Unmarshal(run("report", "-A", "--argo-namespace", e.Namespace), &summary))
		return summary.Total.Pods
	})

	e.Kubectl("create", "configmap", "state", "--from-literal=pauseStop=true", "--from-literal=pauseGC=true")
	address := e.Cluster.Address("127.0.0.1")
	controller := e.SpawnPodsweep(testenv.Options{Account: account, Direct: true, Args: []string{
		"run", "--argo-namespace", e.Namespace, "--state-configmap=state", "--retain-succeeded=0s", "--listen", address,
	}})
	defer controller.Kill()
	controller.Address = address
	e.Await("the controller's own list", func() bool {
		code, _ := controller.Get("/readyz")
		return code == http.StatusOK
	})
	b.againstAList(b.all, "resume --dry-run"+pods, list, func() (pods int) {
		var answers struct{ Items []pause.Answer }
		b.must(json.Unmarshal(run("resume", "--dry-run", "--install", e.Namespace+"/state"), &answers))
		for _, batch := range answers.Items[0].Preview.Due {
			pods += len(batch.Pods)
		}
		return pods
	})
}

// againstAList takes a command that returns how many pods it has told of.
func (b *bench) againstAList(want int, what string, list func() time.Duration, command func() int) {
	var lists, runs durations
	for range b.rounds {
		b.collectGarbage()
		lists = append(lists, list())
		b.collectGarbage()
		began := time.Now()
		pods := command()
		if runs = append(runs, time.Since(began)); pods != want {
			b.Fatalf("%s has %d pods, not %d", what, pods, want)
		}
	}
	b.note(what, "%s, and a bare list %s", brief(runs.median()), brief(lists.median()))
	b.atMost(what+", to a bare list", ratio(runs.median(), lists.median()), 1.5, "x")
}
