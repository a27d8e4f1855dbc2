// Package metrics lists the metrics that podsweep declares. A scrape lacks those that have no series yet.
package metrics

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
	"k8s.io/client-go/rest"

	"github.com/podsweep/podsweep/cleanup"
	"github.com/podsweep/podsweep/cleanup/node"
)

// A Desc shows its fields only as text.
var description = regexp.MustCompile(`^Desc{fqName: "(\w+)",.* variableLabels: {([\w,]*)}}$`)

// Declared returns the label names of each metric of the controller and the node agent.
func Declared() (map[string][]string, error) {
	controller, err := cleanup.New(&rest.Config{}, cleanup.DefaultConfig(), logrus.New())
	if err != nil {
		return nil, err
	}
	agent, err := node.New(&rest.Config{}, node.Config{NodeName: "node", RuntimeEndpoint: "unix:///runtime"}, logrus.New())
	if err != nil {
		return nil, err
	}
	descs := make(chan *prometheus.Desc)
	go func() {
		defer close(descs)
		controller.Describe(descs)
		agent.Describe(descs)
	}()

	declared := map[string][]string{}
	for desc := range descs {
		if parts := description.FindStringSubmatch(desc.String()); parts != nil {
			declared[parts[1]] = strings.Fields(strings.ReplaceAll(parts[2], ",", " "))
		} else {
			err = fmt.Errorf("cannot read %s", desc)
		}
	}
	return declared, err
}
