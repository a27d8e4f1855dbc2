package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/podsweep/podsweep/cleanup"
)

type doctorOptions struct {
	kubectl  kubectlOptions
	settings *runSettings
}

func newDoctorCommand() *cobra.Command {
	var o doctorOptions
	command := &cobra.Command{
		Use:   "doctor [POD]",
		Short: "Check that the cluster lets podsweep work, and say how to fix what does not",
		Long: `Check Argo's CRD, each permission, Argo's settings, exec on both protocols, whether
admission allows the kubelet stop, and whether Argo's own cleanup looks frozen. For a caller who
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
	o.settings = newRunSettings(flags)
	config := &o.settings.config
	bindModes(flags, &config.Policy)
	bindArgo(flags, &config.Argo)
	bindExec(flags, &config.Exec)
	o.settings.borrow(flags, "kubelet-stop", "force-delete-lost-after", "leader-elect", "leader-elect-namespace", "leader-elect-name",
		"namespace-selector", "max-deletes", "state-configmap")
	o.kubectl.bind(command)
	return command
}

func (o *doctorOptions) run(command *cobra.Command, args []string) error {
	names, err := o.kubectl.podNames(args, "")
	if err != nil {
		return err
	}
	settings := o.settings
	if err := settings.loadScoped(command.Flags(), &o.kubectl, len(names) > 0); err != nil {
		return err
	}
	settings.placeIn(o.ownNamespace())
	var lease *cleanup.Lease
	if settings.elect {
		lease = &settings.lease
	}
	controller, err := o.kubectl.controller(command, settings.config)
	if err != nil {
		return err
	}

	printer := findingPrinter{out: command.OutOrStdout(), output: o.kubectl.output}
	controller.Doctor(command.Context(), lease, strings.Join(names, ""), printer.add)
	if o.kubectl.output.structured() {
		err = encodeList(printer.out, &o.kubectl, printer.findings)
	}
	if err == nil && printer.failed > 0 {
		err = fmt.Errorf("%s failed", count(printer.failed, "check"))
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

// findingPrinter prints findings as they come. Unless the output is wide, granted permissions share one line.
type findingPrinter struct {
	out    io.Writer
	output format

	findings        []cleanup.Finding
	failed, granted int
}

func (p *findingPrinter) add(finding cleanup.Finding) {
	p.findings = append(p.findings, finding)
	if finding.Verdict == cleanup.Fail {
		p.failed++
	}
	permission := finding.Check == cleanup.PermissionCheck
	switch {
	case p.output.structured():
		return
	case permission && finding.Verdict == cleanup.Pass && p.output != wide:
		p.granted++
		return
	case !permission && p.granted > 0:
		p.print(cleanup.Finding{Check: cleanup.PermissionCheck, Verdict: cleanup.Pass, Detail: fmt.Sprint(p.granted, " granted")})
		p.granted = 0
	}
	p.print(finding)
}

func (p *findingPrinter) print(finding cleanup.Finding) {
	colours := map[cleanup.Verdict]colour{cleanup.Pass: green, cleanup.Warn: yellow, cleanup.Fail: red}
	fmt.Fprint(p.out, terminalOf(p.out).paint(colours[finding.Verdict], strings.ToUpper(string(finding.Verdict))))
	say(p.out, "  %-19s  %s", finding.Check, finding.Detail)
	if finding.Remedy != "" {
		say(p.out, "      %-19s  %s", "  remedy:", finding.Remedy)
	}
}
