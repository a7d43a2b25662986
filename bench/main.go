// Command bench measures commitaudit against its speed targets, beside the stock OpenTelemetry
// Collector with its ClickHouse exporter. It runs on Linux, from this folder:
//
//	go run . [flags] [scenario ...]
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/internal/engine"
)

type options struct {
	records  int
	peer     bool
	profiles string
}

type scenario struct {
	name string
	run  func(context.Context, *rig) ([]result, error)
}

func scenarios() []scenario {
	return append(ingestScenarios(),
		scenario{"consumer", consumerCost}, scenario{"latency", latency}, scenario{"trickle", trickle},
		scenario{"queries", queries}, scenario{"history", history}, scenario{"commands", commands}, scenario{"day-30", day30})
}

func main() {
	engine.RunIfChild()
	var o options
	flag.IntVar(&o.records, "records", 1_000_000, "the scale of every scenario")
	flag.BoolVar(&o.peer, "peer", true, "build and run the peer; without it, there are no ratios against it")
	flag.StringVar(&o.profiles, "profiles", "", "write a CPU profile of each `serve` into this `folder`")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, "Usage: go run . [flags] [scenario ...]\n\nScenarios (default: all):\n")
		for _, s := range scenarios() {
			fmt.Fprintln(os.Stderr, " ", s.name)
		}
		fmt.Fprintln(os.Stderr, "\nFlags:")
		flag.PrintDefaults()
	}
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o, flag.Args(), os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// run fails if a side misses a planted fault. A missed target is only reported.
func run(ctx context.Context, o options, names []string, out io.Writer) error {
	const fewest = 2000
	if o.records < fewest {
		return fmt.Errorf("-records must be %d or more", fewest)
	}
	all := scenarios()
	for _, name := range names {
		if !slices.ContainsFunc(all, func(s scenario) bool { return s.name == name }) {
			return fmt.Errorf("there is no scenario %q: -h lists them", name)
		}
	}
	r, err := newRig(ctx, o)
	if err != nil {
		return err
	}
	defer r.close()
	fmt.Fprint(out, tableHead)
	for _, s := range all {
		if len(names) > 0 && !slices.Contains(names, s.name) {
			continue
		}
		began := time.Now()
		r.scenario = s.name
		results, err := s.run(ctx, r)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		for _, one := range results {
			fmt.Fprintln(out, one.row(s.name))
		}
		log.Printf("%s took %v", s.name, time.Since(began).Round(time.Second))
	}
	return nil
}
