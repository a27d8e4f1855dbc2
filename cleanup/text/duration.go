package text

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

var capitalM = regexp.MustCompile(`\dM(\d|$)`)

// ParseDuration reads what Go does, and also days, as in 7d or 1d12h, in either case. It refuses a negative one.
func ParseDuration(text string) (time.Duration, error) {
	if text = strings.TrimSpace(text); capitalM.MatchString(text) {
		return 0, errors.New("a capital M could mean months or minutes: want days as in 30d, or minutes as in 5m")
	}
	text = strings.ToLower(text)
	if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		return d, nil
	}
	d, err := model.ParseDuration(text)
	if err != nil {
		return 0, errors.New("want a duration with its unit, such as 30s, 5m, 12h, 7d or 1d12h")
	}
	return time.Duration(d), nil
}

// ParsePeriod is ParseDuration for a setting that can also be off. Many programs take a bare 0 for off, so that is refused.
func ParsePeriod(text string) (time.Duration, error) {
	if zero, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && zero == 0 {
		return 0, errors.New("a bare 0 is unclear: want 0s for at once")
	}
	return ParseDuration(text)
}

// IsOff also takes false, which is what Helm and other readers of YAML 1.1 make of a bare off.
func IsOff(text string) bool {
	return slices.Contains([]string{"off", "false"}, strings.ToLower(strings.TrimSpace(text)))
}

// Duration writes what ParseDuration reads, and "off" for nil.
func Duration(d *time.Duration) string {
	if d == nil {
		return "off"
	}
	return model.Duration(*d).String()
}
