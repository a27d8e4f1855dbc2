package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/podsweep/podsweep/cleanup"
)

// unconfiguredServer is where kubectl's loader points when it finds no cluster.
const unconfiguredServer = "http://localhost:8080"

// asKubectlPlugin adapts to the names under which kubectl runs a plugin, and returns the arguments to use.
func asKubectlPlugin(root *cobra.Command, program string, args []string) []string {
	switch strings.TrimSuffix(filepath.Base(program), ".exe") {
	case "kubectl_complete-podsweep":
		return append([]string{cobra.ShellCompRequestCmd}, args...)
	case "kubectl-podsweep":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl podsweep"}
		for _, command := range root.Commands() {
			command.Example = strings.ReplaceAll(command.Example, "\n  podsweep ", "\n  kubectl podsweep ")
		}
	}
	return args
}

// kubectlOptions are the flags that the operator's commands share with kubectl.
type kubectlOptions struct {
	kubeconfig    string
	overrides     clientcmd.ConfigOverrides
	loaded        clientcmd.ClientConfig
	allNamespaces bool
	output        format
	noHeaders     bool
	log           logOptions
}

func (o *kubectlOptions) bindAllNamespaces(command *cobra.Command) {
	command.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "look in all namespaces")
}

// bind comes last, so that help lists a command's own flags first. more are the formats that not every command has.
func (o *kubectlOptions) bind(command *cobra.Command, more ...format) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.VarP(formats(&o.output, append([]format{wide, asJSON, asYAML}, more...)...), "output", "o", "output format; also jsonpath=TEMPLATE or custom-columns=SPEC")
	flags.BoolVar(&o.noHeaders, "no-headers", false, "print only the rows of a table")

	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "kubeconfig `file`; else $KUBECONFIG or ~/.kube/config")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	// A flag with no name is left out. Each request has a deadline of its own, and kubectl has no --proxy-url.
	names.Timeout.LongName, names.ClusterOverrideFlags.ProxyURL.LongName = "", ""
	names.AuthOverrideFlags.Username.LongName, names.AuthOverrideFlags.Password.LongName = "", ""
	clientcmd.BindOverrideFlags(&o.overrides, flags, names)

	o.log.bind(flags)
	// These commands print what matters themselves.
	o.log.level, flags.Lookup("log-level").DefValue = "error", "error"
	o.addCompletions(command)
}

// loader reads the kubeconfig once. A second read of a pipe would find nothing, and a pod would then use its own cluster.
func (o *kubectlOptions) loader() clientcmd.ClientConfig {
	if o.loaded != nil {
		return o.loaded
	}
	rules, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), o.overrides
	rules.ExplicitPath = o.kubeconfig
	// With kubectl's defaults, a pod's service account is used where kubectl would use it.
	rules.DefaultClientConfig, overrides.ClusterDefaults = &clientcmd.DefaultClientConfig, clientcmd.ClusterDefaults
	o.loaded = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &overrides)
	return o.loaded
}

func (o *kubectlOptions) restConfig() (*rest.Config, error) {
	loader := o.loader()
	config, err := restConfig(loader)
	if err != nil {
		return nil, err
	}
	if raw, err := loader.RawConfig(); err == nil && raw.CurrentContext == "" && config.Host == unconfiguredServer &&
		o.overrides.ClusterInfo.Server == "" && o.overrides.CurrentContext == "" && o.overrides.Context.Cluster == "" {
		return nil, errors.New("no cluster is configured: pass --kubeconfig or --context, or set KUBECONFIG")
	}
	return config, nil
}

// namespace is empty for all.
func (o *kubectlOptions) namespace() (string, error) {
	if o.allNamespaces {
		return "", nil
	}
	namespace, _, err := o.loader().Namespace()
	if err != nil {
		return "", fmt.Errorf("load the kubeconfig: %w", err)
	}
	if _, err := parseNamespace(namespace); err != nil {
		return "", usage(fmt.Errorf("namespace %q: %w", namespace, err))
	}
	return namespace, nil
}

// scope confines config to the namespace that the flags or the kubeconfig name.
func (o *kubectlOptions) scope(config *cleanup.Config) error {
	namespace, err := o.namespace()
	config.Namespaces, config.ExcludeNamespaces = nil, nil
	if namespace != "" {
		config.Namespaces = []string{namespace}
	}
	return err
}

func (o *kubectlOptions) controller(command *cobra.Command, config cleanup.Config) (*cleanup.Controller, error) {
	cluster, err := o.restConfig()
	if err != nil {
		return nil, err
	}
	return cleanup.New(cluster, config, o.log.logger(command.ErrOrStderr()))
}

// podNames reads arguments of the forms NAME and pod/NAME.
func (o *kubectlOptions) podNames(args []string, selector string) ([]string, error) {
	switch {
	case len(args) > 0 && o.allNamespaces:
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
		if _, err := parseObjectName(name); err != nil || name == "" {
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
			if *workflow, err = parseWorkflowName(name); err != nil {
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

// parseWorkflowName takes what can be both an object's name and the value of Argo's label.
func parseWorkflowName(text string) (string, error) {
	_, nameErr := parseObjectName(text)
	if _, labelErr := parseLabelValue(text); text == "" || nameErr != nil || labelErr != nil {
		return "", errors.New("want a workflow's name: up to 63 lower-case letters, digits, hyphens and dots")
	}
	return text, nil
}
