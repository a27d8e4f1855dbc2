// Package metrics lists the metrics that podsweep declares. A scrape lacks those that have no series yet.
package metrics

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup/loop"
	"github.com/podsweep/podsweep/cleanup/loop/state"
	"github.com/podsweep/podsweep/cleanup/serve/node"
	"github.com/podsweep/podsweep/cleanup/serve/webhook"
	"github.com/podsweep/podsweep/cleanup/settings"
)

// A Desc shows its fields only as text.
var description = regexp.MustCompile(`^Desc{fqName: "(\w+)", help: "(.*)", constLabels:.* variableLabels: {([\w,]*)}}$`)

// Metric is what its declaration says.
type Metric struct {
	Help   string
	Labels []string
}

// Declared returns each metric of the controller, the node agent and the webhook.
var Declared = sync.OnceValues(describe)

func describe() (map[string]Metric, error) {
	controller, err := loop.New(&rest.Config{}, settings.Default(), state.Process{}, logrus.New())
	if err != nil {
		return nil, err
	}
	agent, err := node.New(&rest.Config{}, node.Config{NodeName: "node", RuntimeEndpoint: "unix:///runtime"}, logrus.New())
	if err != nil {
		return nil, err
	}
	hook, err := webhook.New(webhook.Options{}, logrus.New())
	if err != nil {
		return nil, err
	}
	descs := make(chan *prometheus.Desc)
	go func() {
		defer close(descs)
		controller.Describe(descs)
		agent.Describe(descs)
		hook.Describe(descs)
	}()

	declared := map[string]Metric{}
	for desc := range descs {
		if parts := description.FindStringSubmatch(desc.String()); parts != nil {
			declared[parts[1]] = Metric{Help: parts[2], Labels: strings.Fields(strings.ReplaceAll(parts[3], ",", " "))}
		} else {
			err = fmt.Errorf("cannot read %s", desc)
		}
	}
	return declared, err
}

// Check fails on a metric that is neither declared nor scraped, and on a label, given as name=value, that a declared one lacks.
func Check(name string, labels []string, scraped bool) error {
	declared, err := Declared()
	if err != nil {
		return err
	}
	known, ours := declared[name]
	if !ours && !scraped {
		return fmt.Errorf("there is no metric %s", name)
	}
	for _, label := range labels {
		if key, _, _ := strings.Cut(label, "="); ours && !slices.Contains(known.Labels, key) {
			return fmt.Errorf("metric %s has no label %s", name, key)
		}
	}
	return nil
}
