package franzaudit

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/recorder"
)

// Setting OnPartitionsRevoked would replace kgo's own commit on revoke, and the
// offsets it commits are not public. So the callbacks stay the user's, and a
// release is read from the client, which forgets a partition's offsets as soon
// as the revoke or lost callback returns.

const ownershipInterval = 250 * time.Millisecond

func (c *Client) watchOwnership() {
	ticker := time.NewTicker(ownershipInterval)
	defer ticker.Stop()
	for {
		select {
		case <-c.Context().Done():
			return
		case <-ticker.C:
			c.releaseRevoked()
		}
	}
}

func (c *Client) releaseRevoked() {
	c.releasing.Lock()
	defer c.releasing.Unlock()
	held := c.recorder.Held()
	// In this order, a commit that lands between the two calls hides nothing.
	uncommitted, committed := c.UncommittedOffsets(), c.CommittedOffsets()
	for _, p := range held {
		_, ahead := uncommitted[p.Topic][p.ID]
		_, settled := committed[p.Topic][p.ID]
		if !ahead && !settled {
			c.recorder.Release(p)
		}
	}
}

// releaseOnAssign catches a partition that comes back before it was seen to
// leave: kgo fetches offsets only for those that are newly assigned.
func (c *Client) releaseOnAssign(user adjustFunc) adjustFunc {
	return func(ctx context.Context, assigned map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
		c.releasing.Lock()
		for topic, partitions := range assigned {
			for id := range partitions {
				c.recorder.Release(recorder.Partition{Topic: topic, ID: id})
			}
		}
		c.releasing.Unlock()
		if user == nil {
			return assigned, nil
		}
		return user(ctx, assigned)
	}
}
