package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/podsweep/podsweep/cleanup/kube"
	"github.com/podsweep/podsweep/cleanup/kube/scope"
	"github.com/podsweep/podsweep/cleanup/loop/sweep"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cleanup/settings/value"
	"github.com/podsweep/podsweep/cmd/podsweep/show"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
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
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
	loaded     clientcmd.ClientConfig
	out        show.Output
	// logging is apart from the settings that a command reads from a config file, whose log level is podsweep run's.
	logging *settings.Input
}

func (o *kubectlOptions) bindAllNamespaces(command *cobra.Command) {
	command.Flags().BoolVarP(&o.out.AllNamespaces, "all-namespaces", "A", false, "look in all namespaces")
}

// bind comes last, so that help lists a command's own flags first. more are the formats that not every command has.
func (o *kubectlOptions) bind(command *cobra.Command, more ...show.Format) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.VarP(show.Formats(&o.out.Format, more...), "output", "o", "output format; also jsonpath=TEMPLATE or custom-columns=SPEC")
	flags.BoolVar(&o.out.NoHeaders, "no-headers", false, "print only the rows of a table")

	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "kubeconfig `file`; else $KUBECONFIG or ~/.kube/config")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	// A flag with no name is left out. Each request has a deadline of its own, and kubectl has no --proxy-url.
	names.Timeout.LongName, names.ClusterOverrideFlags.ProxyURL.LongName = "", ""
	names.AuthOverrideFlags.Username.LongName, names.AuthOverrideFlags.Password.LongName = "", ""
	clientcmd.BindOverrideFlags(&o.overrides, flags, names)

	o.logging = settings.NewInput()
	// These commands print what matters themselves.
	o.logging.LogLevel = "error"
	o.logging.Bind(flags, settings.LogGroup)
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
	if o.out.AllNamespaces {
		return "", nil
	}
	namespace, _, err := o.loader().Namespace()
	if err != nil {
		return "", fmt.Errorf("load the kubeconfig: %w", err)
	}
	if _, err := value.ParseNamespace(namespace); err != nil {
		return "", usage(fmt.Errorf("namespace %q: %w", namespace, err))
	}
	return namespace, nil
}

// confine replaces the namespaces of the settings with the one that the flags or the kubeconfig name.
func (o *kubectlOptions) confine(s *settings.Settings) error {
	namespace, err := o.namespace()
	s.Namespaces, s.ExcludeNamespaces = nil, nil
	if namespace != "" {
		s.Namespaces = []string{namespace}
	}
	return err
}

// output returns where the command prints, and how.
func (o *kubectlOptions) output(command *cobra.Command) show.Output {
	out := o.out
	out.Stdout, out.Stderr = command.OutOrStdout(), command.ErrOrStderr()
	return out
}

// connection is a command's way to its cluster.
type connection struct {
	rest   *rest.Config
	client *kube.Client
	log    *logrus.Logger
}

// connect makes no request.
func (o *kubectlOptions) connect(command *cobra.Command, sc scope.Scope) (connection, error) {
	config, err := o.restConfig()
	if err != nil {
		return connection{}, err
	}
	cluster, err := sweep.Connect(config, sc)
	return connection{config, cluster.Client, newLogger(command, o.logging.Settings)}, err
}
