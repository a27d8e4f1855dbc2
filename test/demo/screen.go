package main

import (
	"cmp"
	"fmt"
	"os"
	"time"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"golang.org/x/term"
	corev1 "k8s.io/api/core/v1"

	"github.com/podsweep/podsweep/test/testenv"
)

// row is the state of one workflow.
type row struct {
	workflow              string
	phase                 wfv1.WorkflowPhase
	step, sidecar, output string
}

const columns = "%-11s %-11s %-10s %-10s %s"

func header() string { return fmt.Sprintf(columns, "WORKFLOW", "PHASE", "STEP", "SIDECAR", "OUTPUT") }

func (r row) String() string {
	return fmt.Sprintf(columns, r.workflow, r.phase, r.step, r.sidecar, r.output)
}

func observe(workflow *wfv1.Workflow, pod *corev1.Pod) row {
	r := row{
		workflow: workflow.Name, phase: cmp.Or(workflow.Status.Phase, wfv1.WorkflowPending),
		step: state(pod, "main"), sidecar: state(pod, "mesh-proxy"), output: "-",
	}
	if outputs := workflow.Status.Nodes[workflow.Name].Outputs; outputs != nil && len(outputs.Parameters) > 0 {
		r.output = outputs.Parameters[0].GetValue()
	}
	return r
}

func state(pod *corev1.Pod, container string) string {
	if pod == nil {
		return "starting"
	}
	switch state := testenv.Status(pod, container).State; {
	case state.Terminated != nil:
		return fmt.Sprint("exited ", state.Terminated.ExitCode)
	case state.Running != nil:
		return "running"
	default:
		return "starting"
	}
}

// screen redraws a table on a terminal, and prints a line for each change elsewhere.
type screen struct {
	out      *os.File
	terminal bool
	began    time.Time
	drawn    int
	last     map[string]row
}

func newScreen(out *os.File) *screen {
	return &screen{out: out, terminal: term.IsTerminal(int(out.Fd())), began: time.Now(), last: map[string]row{}}
}

// say leaves the table above it as it stands.
func (s *screen) say(format string, args ...any) {
	s.printf("\n"+format+"\n", args...)
	s.drawn = 0
}

func (s *screen) show(rows []row) {
	elapsed := time.Since(s.began).Round(time.Second)
	if s.terminal {
		s.draw(rows, elapsed)
		return
	}
	for _, r := range rows {
		if s.last[r.workflow] != r {
			s.printf("%6s  %s %s: step %s, sidecar %s, output %s\n", elapsed, r.workflow, r.phase, r.step, r.sidecar, r.output)
		}
		s.last[r.workflow] = r
	}
}

func (s *screen) draw(rows []row, elapsed time.Duration) {
	if s.drawn > 0 {
		s.printf("\x1b[%dA\x1b[J", s.drawn) // Up, and erase what is below.
	}
	s.printf("\n   %s   %s\n", header(), elapsed)
	for _, r := range rows {
		s.printf("   %s\n", r)
	}
	s.drawn = len(rows) + 2
}

func (s *screen) printf(format string, args ...any) { _, _ = fmt.Fprintf(s.out, format, args...) }
