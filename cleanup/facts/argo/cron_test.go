package argo

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACronSkipsFromItsFirstRunAfterTheLastThatItMade(t *testing.T) {
	midnight := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for spec, after := range map[string]time.Duration{
		`"schedule": "0 * * * *"`:                           time.Hour,
		`"schedules": ["@daily", "bad", "0 6 * * *"]`:       6 * time.Hour,
		`"schedule": "0 0 * * *", "timezone": "Asia/Tokyo"`: 15 * time.Hour,
		`"schedule": "CRON_TZ=Asia/Tokyo 0 0 * * *"`:        15 * time.Hour,
		`"schedule": "TZ=x"`:                                0,
		`"schedule": "0 0 30 2 *"`:                          0,
		`"schedule": ", * * * *"`:                           0,
		`"schedule": 5`:                                     0,
		`"schedule": "@hourly", "suspend": true`:            0,
	} {
		cron, err := ReadCron(fmt.Appendf(nil, `{"spec": {"concurrencyPolicy": "Forbid", %s}, "status": {"active": [{"uid": "run"}], "lastScheduledTime": %q}}`,
			spec, midnight.Format(time.RFC3339)))
		require.NoError(t, err, spec)
		run := &Workflow{UID: "run"}
		assert.False(t, cron.Skips(run, midnight.Add(after)), spec)
		assert.Equal(t, after > 0, cron.Skips(run, midnight.Add(after+time.Second)), spec)
		assert.False(t, cron.Skips(&Workflow{UID: "by hand"}, midnight.AddDate(1, 0, 0)), spec)
	}
}
