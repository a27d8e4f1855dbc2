package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/argoproj/argo-workflows/v3/pkg/apis/workflow"
	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
)

// completionTimeout keeps a cluster that does not answer from freezing the shell.
const completionTimeout = 5 * time.Second

// completing offers the candidates that fit what is typed. A shell has no place for errors, so they yield none.
func completing(candidates func(ctx context.Context, args []string) []string) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Root().Context(), completionTimeout)
		defer cancel()
		prefix := ""
		if resource, _, qualified := strings.Cut(typed, "/"); qualified && (isPodResource(resource) || isWorkflowResource(resource)) {
			prefix = resource + "/"
		}
		var fitting []string
		for _, name := range candidates(ctx, args) {
			if strings.HasPrefix(prefix+name, typed) {
				fitting = append(fitting, prefix+name)
			}
		}
		return fitting, cobra.ShellCompDirectiveNoFileComp
	}
}

func (o *kubectlOptions) addCompletions(command *cobra.Command) {
	byFlag := map[string]func(context.Context, []string) []string{
		"namespace": func(ctx context.Context, _ []string) []string {
			return o.names(ctx, corev1.SchemeGroupVersion.WithResource("namespaces"), "", "")
		},
		"workflow":  o.workflowNames,
		"container": o.containerNames,
		"context": func(context.Context, []string) []string {
			raw, _ := o.loader().RawConfig()
			return slices.Sorted(maps.Keys(raw.Contexts))
		},
	}
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		candidates := byFlag[flag.Name]
		if choices := strings.Split(flag.Value.Type(), "|"); len(choices) > 1 {
			candidates = func(context.Context, []string) []string { return choices }
		}
		if candidates != nil {
			// This fails only for a flag that is unknown or already has a completion.
			_ = command.RegisterFlagCompletionFunc(flag.Name, completing(candidates))
		}
	})
}

// completePods offers the pods that match a label selector and are not named yet.
func (o *kubectlOptions) completePods(selector string) cobra.CompletionFunc {
	pods := completing(func(ctx context.Context, args []string) []string {
		named, _ := o.podNames(args, "")
		names := o.namesHere(ctx, corev1.SchemeGroupVersion.WithResource("pods"), selector)
		return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(named, name) })
	})
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if resource, _, qualified := strings.Cut(typed, "/"); qualified && isWorkflowResource(resource) {
			return completing(o.workflowNames)(command, args, typed)
		}
		return pods(command, args, typed)
	}
}

func (o *kubectlOptions) workflowNames(ctx context.Context, _ []string) []string {
	return o.namesHere(ctx, wfv1.SchemeGroupVersion.WithResource(workflow.WorkflowPlural), "")
}

func (o *kubectlOptions) namesHere(ctx context.Context, resource schema.GroupVersionResource, selector string) []string {
	namespace, err := o.namespace()
	if err != nil {
		return nil
	}
	return o.names(ctx, resource, namespace, selector)
}

func (o *kubectlOptions) names(ctx context.Context, resource schema.GroupVersionResource, namespace, selector string) (names []string) {
	config, err := o.restConfig()
	if err != nil {
		return nil
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil
	}
	list, err := client.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil
	}
	for i := range list.Items {
		names = append(names, list.Items[i].Name)
	}
	return names
}

// containerNames are those of the first pod that is named.
func (o *kubectlOptions) containerNames(ctx context.Context, args []string) (names []string) {
	pods, _ := o.podNames(args, "")
	namespace, _ := o.namespace()
	config, err := o.restConfig()
	if err != nil || len(pods) == 0 {
		return nil
	}
	client, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil
	}
	pod, err := client.Pods(namespace).Get(ctx, pods[0], metav1.GetOptions{})
	if err != nil {
		return nil
	}
	for i := range pod.Spec.Containers {
		names = append(names, pod.Spec.Containers[i].Name)
	}
	return names
}
