package settings

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/podsweep/podsweep/cleanup/text"
)

// Cap limits the deletes that Argo itself would not make. The zero value is no limit.
type Cap struct {
	Deletes int
	Per     time.Duration
}

func (c Cap) String() string {
	if c.Deletes == 0 {
		return "off"
	}
	return strconv.Itoa(c.Deletes) + "/" + text.Duration(&c.Per)
}

func parseCap(raw string) (Cap, error) {
	if text.IsOff(raw) {
		return Cap{}, nil
	}
	count, period, _ := strings.Cut(raw, "/")
	deletes, countErr := strconv.ParseInt(strings.TrimSpace(count), 10, 32)
	per, periodErr := text.ParseDuration(period)
	if countErr != nil || periodErr != nil || deletes < 1 || per < time.Second {
		return Cap{}, errors.New("want off, or N/DURATION such as 500/1h, with one delete and one second at least")
	}
	return Cap{Deletes: int(deletes), Per: per}, nil
}
