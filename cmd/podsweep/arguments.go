package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/podsweep/podsweep/cleanup/settings/value"
)

// podNames reads arguments of the forms NAME and pod/NAME.
func (o *kubectlOptions) podNames(args []string, selector string) ([]string, error) {
	switch {
	case len(args) > 0 && o.out.AllNamespaces:
		return nil, usage(errors.New("pods cannot be named across all namespaces: use --namespace"))
	case len(args) > 0 && selector != "":
		return nil, usage(errors.New("give either names or --selector, not both"))
	case len(args) > 1 && isPodResource(args[0]):
		// Out of kubectl's habit. Taken as a name, it could delete a pod that was not meant.
		return nil, usage(fmt.Errorf("leave out %q, or write pod/%[1]s for a pod of that name", args[0]))
	}
	names := make([]string, len(args))
	for i, arg := range args {
		name := arg
		if resource, rest, qualified := strings.Cut(arg, "/"); qualified {
			if !isPodResource(resource) {
				return nil, usage(fmt.Errorf("%q is not a pod: write NAME or pod/NAME, and the namespace with --namespace", arg))
			}
			name = rest
		}
		if _, err := value.ParseName(name); err != nil || name == "" {
			return nil, usage(fmt.Errorf("%q is not a pod's name: want lower-case letters, digits, hyphens and dots", arg))
		}
		names[i] = name
	}
	return names, nil
}

// podsOrWorkflow is podNames, but also takes wf/NAME in place of --workflow.
func (o *kubectlOptions) podsOrWorkflow(args []string, selector string, workflow *string) (names []string, err error) {
	for _, arg := range args {
		resource, name, qualified := strings.Cut(arg, "/")
		switch {
		case !isWorkflowResource(resource) || (!qualified && len(args) == 1):
		case !qualified:
			return nil, usage(fmt.Errorf("write wf/NAME for a workflow, or pod/%s for a pod of that name", arg))
		case len(args) > 1 || *workflow != "":
			return nil, usage(errors.New("give one workflow, and no pods beside it"))
		default:
			if *workflow, err = value.ParseWorkflow(name); err != nil {
				return nil, usage(fmt.Errorf("%q: %w", arg, err))
			}
			return nil, nil
		}
	}
	return o.podNames(args, selector)
}

// isWorkflowResource also takes what kubectl get -o name prints.
func isWorkflowResource(word string) bool {
	return slices.Contains([]string{"wf", "workflow", "workflows"}, strings.TrimSuffix(word, ".argoproj.io"))
}

func isPodResource(word string) bool { return word == "pod" || word == "pods" || word == "po" }
