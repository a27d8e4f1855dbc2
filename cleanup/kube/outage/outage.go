// Package outage logs when something goes down and when it is back, rather than every attempt.
package outage

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"
)

// Log returns a function that takes the result of each attempt, one call at a time. It keeps up at 1 or 0.
func Log(log logrus.FieldLogger, up prometheus.Gauge, subject string) func(error) {
	down := false
	return func(err error) {
		switch {
		case err != nil && !down:
			log.WithError(err).Warn(subject + " failed; retrying with backoff")
		case err == nil && down:
			log.Info(subject + " is back")
		}
		if down = err != nil; down {
			up.Set(0)
		} else {
			up.Set(1)
		}
	}
}
