package main

import (
	"time"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/config"
	"github.com/commitaudit/commitaudit/internal/query"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/store"
)

type formatFlag struct {
	Format render.Format `default:"table" enum:"table,json,csv" help:"Output format: ${enum}."`
}

// verdictFlags are the bounds of every analysis.
type verdictFlags struct {
	Skew       duration `default:"60s" help:"How far the clocks of two hosts may disagree."`
	StallAfter duration `default:"5m" help:"How long a commit may stand still while a record waits."`
}

func (f verdictFlags) analysis(file *config.File) analyzers.Config {
	return analyzers.Config{Skew: time.Duration(f.Skew), StallAfter: time.Duration(f.StallAfter), Policy: file.Policy}
}

// liveFlags are the bounds of an analysis to which more evidence can come.
type liveFlags struct {
	Grace duration `default:"60s" help:"How long to wait for late spans before silence is called a loss."`
	verdictFlags
}

func (f liveFlags) analysis(file *config.File) analyzers.Config {
	analysis := f.verdictFlags.analysis(file)
	analysis.Grace = time.Duration(f.Grace)
	return analysis
}

type streamFlags struct {
	Group []string `sep:"none" help:"Only this consumer group. Repeat it for several."`
	Topic []string `help:"Only these topics."`
}

func (f streamFlags) filter() store.Filter { return store.Filter{Groups: f.Group, Topics: f.Topic} }

// duration also takes days and weeks, as in 30d.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := query.ParseDuration(string(text))
	*d = duration(parsed)
	return err
}

// moment is a time given as an age, a date in UTC, or in RFC 3339.
type moment struct{ at time.Time }

func (m *moment) UnmarshalText(text []byte) (err error) {
	m.at, err = query.ParseTime(string(text), time.Now())
	return err
}
