package show

import (
	"fmt"
	"strings"

	"github.com/podsweep/podsweep/cleanup/command/doctor"
)

// Findings prints findings as they come, unless the format is Structured. Unless it is wide, granted permissions share one line.
type Findings struct {
	Output
	granted int
}

// Add takes the next one.
func (p *Findings) Add(finding doctor.Finding) {
	permission := finding.Check == doctor.PermissionCheck
	switch {
	case p.Format.Structured():
		return
	case permission && finding.Verdict == doctor.Pass && p.Format != wide:
		p.granted++
		return
	case !permission && p.granted > 0:
		p.print(doctor.Finding{Check: doctor.PermissionCheck, Verdict: doctor.Pass, Detail: fmt.Sprint(p.granted, " granted")})
		p.granted = 0
	}
	p.print(finding)
}

func (p *Findings) print(finding doctor.Finding) {
	colours := map[doctor.Verdict]colour{doctor.Pass: green, doctor.Warn: yellow, doctor.Fail: red}
	fmt.Fprint(p.Stdout, terminalOf(p.Stdout).paint(colours[finding.Verdict], strings.ToUpper(string(finding.Verdict))))
	Say(p.Stdout, "  %-19s  %s", finding.Check, finding.Detail)
	if finding.Remedy != "" {
		Say(p.Stdout, "      %-19s  %s", "  remedy:", finding.Remedy)
	}
}
