package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup/command/doctor"
	"github.com/podsweep/podsweep/cleanup/settings"
	"github.com/podsweep/podsweep/cmd/podsweep/show"
)

type doctorOptions struct {
	kubectl  kubectlOptions
	settings *settings.Input
}

func newDoctorCommand() *cobra.Command {
	var o doctorOptions
	command := &cobra.Command{
		Use:   "doctor [POD]",
		Short: "Check that the cluster lets podsweep work, and say how to fix what does not",
		Long: `Check that podsweep is running, Argo's CRD, each permission, Argo's settings, exec on both protocols,
whether admission allows the kubelet stop, and whether Argo's own cleanup looks frozen. For a caller who
may create pods, also try podsweep's webhook in a dry run. Nothing is changed.

Exec and admission are tried on POD, or else on a workflow pod. The permissions are those of
the account in use: pass --as to check podsweep's own.`,
		Example: `  # Check podsweep's service account, cluster-wide
  podsweep doctor -A --as system:serviceaccount:argo:podsweep

  # Try exec and admission on a pod of your choice
  podsweep doctor pod/web-0`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: o.kubectl.completePods(""),
		RunE:              o.run,
	}
	flags := command.Flags()
	o.kubectl.bindAllNamespaces(command)
	o.settings = bindConfig(flags)
	o.settings.Bind(flags, settings.ModeGroup, settings.ArgoGroup, settings.ExecGroup)
	o.settings.BindNamed(flags, "kubelet-stop", "force-delete-lost-after", "leader-elect", "leader-elect-namespace", "leader-elect-name",
		"namespace-selector", "max-deletes", "state-configmap")
	o.kubectl.bind(command)
	return command
}

func (o *doctorOptions) run(command *cobra.Command, args []string) error {
	names, err := o.kubectl.podNames(args, "")
	if err != nil {
		return err
	}
	sc, err := o.kubectl.scopeOfConfig(o.settings, command.Flags(), len(names) > 0)
	if err != nil {
		return err
	}
	sc.PlaceIn(o.ownNamespace())
	to, err := o.kubectl.connect(command, sc)
	if err != nil {
		return err
	}

	printer := show.Findings{Output: o.kubectl.output(command)}
	var findings []doctor.Finding
	failed := 0
	doctor.Run(command.Context(), to.rest, to.client, sc, strings.Join(names, ""), func(finding doctor.Finding) {
		if findings = append(findings, finding); finding.Verdict == doctor.Fail {
			failed++
		}
		printer.Add(finding)
	})
	if err = show.List(printer.Output, findings); err == nil && failed > 0 {
		err = fmt.Errorf("%s failed", show.Count(failed, "check"))
	}
	return err
}

// ownNamespace is where podsweep run would keep its Lease and its ConfigMap: with the service account that it runs as.
func (o *doctorOptions) ownNamespace() string {
	if account, ok := strings.CutPrefix(o.kubectl.overrides.AuthInfo.Impersonate, "system:serviceaccount:"); ok {
		namespace, _, _ := strings.Cut(account, ":")
		return namespace
	}
	// A kubeconfig that cannot be loaded is reported next.
	namespace, _, _ := o.kubectl.loader().Namespace()
	return namespace
}
