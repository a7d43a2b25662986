package config

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // A bare container has no zone files.

	"github.com/robfig/cron/v3"
)

// Schedule is a cron line on the wall clock of a zone.
type Schedule struct {
	Zone *time.Location
	// wall runs in UTC, where no hour is skipped or repeated. In a zone, the
	// library would drop a time in the one and run a time in the other twice.
	wall *cron.SpecSchedule
}

// Next is the first time of the schedule after the given one. A time that the
// clocks jump over comes that much later, and one that they repeat comes once.
func (s Schedule) Next(after time.Time) time.Time {
	const longestJump = 2 * time.Hour
	for wall := s.wall.Next(wallClock(after.In(s.Zone)).Add(-longestJump)); !wall.IsZero(); wall = s.wall.Next(wall) {
		at := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), 0, 0, s.Zone)
		at = at.Add(max(wall.Sub(wallClock(at)), 0))
		if at.After(after) {
			return at
		}
	}
	return time.Time{}
}

func wallClock(at time.Time) time.Time {
	_, offset := at.Zone()
	return at.UTC().Add(time.Duration(offset) * time.Second)
}

func cronLine(value string) (*cron.SpecSchedule, error) {
	if strings.Contains(value, "=") || strings.HasPrefix(value, "@every") {
		return nil, fmt.Errorf("%q is not five fields such as \"0 9 * * mon-fri\"; the zone goes in time-zone", value)
	}
	parsed, err := cron.ParseStandard("TZ=UTC " + value)
	if err != nil {
		return nil, fmt.Errorf("%q is not a cron line such as \"0 9 * * mon-fri\": %w", value, err)
	}
	if parsed.Next(time.Now()).IsZero() {
		return nil, fmt.Errorf("%q names no day that exists", value)
	}
	return parsed.(*cron.SpecSchedule), nil
}

func timeZone(value string) (*time.Location, error) {
	zone, err := time.LoadLocation(value)
	if err != nil {
		return nil, fmt.Errorf("%q is not a time zone such as Europe/Berlin", value)
	}
	return zone, nil
}
