package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/commitaudit/commitaudit/exporters/franzaudit"
	"github.com/commitaudit/commitaudit/test/must"
)

// share deals a batch out to the workers. A record's effect comes in the middle of its handler, so a kill can fall on either side.
func (c consumer) share(client *franzaudit.Client, batch []*kgo.Record, ledger io.Writer) error {
	var pool errgroup.Group
	for worker := range c.Workers {
		pool.Go(func() error {
			starts, err := os.OpenFile(fmt.Sprint(c.Ledger, ".starts", worker), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
			if err != nil {
				return err
			}
			defer starts.Close()
			for i := worker; i < len(batch); i += c.Workers {
				r := batch[i]
				if c.Habit == lastWins { // It has to be done early to leave much unfinished.
					r = batch[len(batch)-1-i]
				}
				line := effect{record: record{r.Partition, uint64(r.Offset)}}
				if err := json.NewEncoder(starts).Encode(line); err != nil {
					return err
				}
				client.Started(r)
				time.Sleep(rand.N(c.Work + 1))
				if err := json.NewEncoder(ledger).Encode(line); err != nil {
					return err
				}
				time.Sleep(rand.N(c.Work + 1))
				client.Done(r, nil)
				if c.Habit == lastWins && r == batch[len(batch)-1] {
					if err := client.CommitRecords(context.Background(), batch...); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	if err := pool.Wait(); err != nil || c.Habit != processFirst {
		return err
	}
	return client.CommitRecords(context.Background(), batch...)
}

// lastStarts is the record that each worker took last. No other can have been running when the process ended.
func (p *process) lastStarts() set {
	p.t.Helper()
	last := set{}
	for _, file := range must.Get(filepath.Glob(p.ledger + ".starts*")) {
		if starts := p.read(file); len(starts) > 0 {
			last[starts[len(starts)-1].record] = true
		}
	}
	return last
}
