package text

import (
	"errors"
	"time"

	"github.com/prometheus/common/model"
)

// ParseDuration reads what Go does, and also days, as in 7d or 1d12h. It refuses a negative one.
func ParseDuration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		return d, nil
	}
	d, err := model.ParseDuration(text)
	if err != nil {
		return 0, errors.New("want a duration with its unit, such as 30s, 5m, 12h, 7d or 1d12h")
	}
	return time.Duration(d), nil
}

// Duration writes what ParseDuration reads, and "off" for nil.
func Duration(d *time.Duration) string {
	if d == nil {
		return "off"
	}
	return model.Duration(*d).String()
}
