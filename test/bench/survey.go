//go:build e2e

package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podsweep/podsweep/cleanup/command/status"
	"github.com/podsweep/podsweep/test/testenv"
)

// survey times podsweep report, from its start to its exit, in turn with a bare list of the same pods.
func (b *bench) survey(e *testenv.Env) {
	account := e.NewAccount(nil)
	account.Grant(metav1.NamespaceAll, append(testenv.PodsweepRules(), testenv.Allow("namespaces", "list"), testenv.Allow("events", "watch")))
	var lists, reports []time.Duration
	for range b.rounds {
		lists = append(lists, b.bareList(b.all))
		began := time.Now()
		result := e.PodsweepWith(testenv.Options{Account: account, Direct: true, Args: []string{"report", "-A", "-o", "json", "--argo-namespace", e.Namespace}})
		reports = append(reports, time.Since(began))
		b.must(result.Err())
		var summary status.Summary
		b.must(json.Unmarshal([]byte(result.Stdout), &summary))
		if summary.Total.Pods != b.all {
			b.Fatalf("the report has %d pods, not %d", summary.Total.Pods, b.all)
		}
	}
	slices.Sort(lists)
	slices.Sort(reports)
	list, report := lists[b.rounds/2], reports[b.rounds/2]
	what := fmt.Sprintf("report -A on %d pods", b.all)
	b.note(what, "%s, and a bare list %s", brief(report), brief(list))
	b.atMost(what+", to a bare list", ratio(report, list), 1.5, "x")
}
