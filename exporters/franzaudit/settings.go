package franzaudit

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/internal/tap"
	"github.com/commitaudit/commitaudit/exporters/recorder"
)

type adjustFunc = func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error)

// settings are what the user's options come to.
type settings struct {
	consumer      recorder.Consumer
	transactional bool
	dial          tap.Dial // with TLS, if any
	adjust        adjustFunc
}

// readSettings asks a client, since kgo options are opaque. That client is
// abandoned in its first hook, before it starts anything or the user's hooks hear of it.
func readSettings(opts []kgo.Opt) (settings, error) {
	var s settings
	var err error
	abandoned := make(chan struct{})
	go func() {
		defer close(abandoned)
		// With the user's context as its parent, the abandoned client's would never be freed.
		_, err = kgo.NewClient(slices.Concat([]kgo.Opt{kgo.WithHooks(probe{&s})}, opts, []kgo.Opt{kgo.WithContext(context.Background())})...)
	}()
	<-abandoned
	switch {
	case err != nil:
		return s, err
	case s.consumer.Group == "":
		return s, errors.New("franzaudit: the options name no kgo.ConsumerGroup, so there are no commits to audit")
	}
	return s, nil
}

type probe struct{ *settings }

func (p probe) OnNewClient(client *kgo.Client) {
	p.consumer = recorder.Consumer{
		Group:       client.OptValue(kgo.ConsumerGroup).(string),
		Isolation:   "read_uncommitted",
		ResetPolicy: resetPolicy(client.OptValue(kgo.ConsumeStartOffset).(kgo.Offset)),
	}
	if client.OptValue(kgo.FetchIsolationLevel) == int8(1) {
		p.consumer.Isolation = "read_committed"
	}
	p.transactional = client.OptValues(kgo.TransactionalID)[1].(bool)
	p.dial = client.OptValue(kgo.Dialer).(tap.Dial)
	p.adjust = client.OptValue(kgo.AdjustFetchOffsetsFn).(adjustFunc)
	runtime.Goexit()
}

func resetPolicy(start kgo.Offset) string {
	switch start {
	case kgo.NewOffset().AtStart(), kgo.NoResetOffset().AtStart():
		return "earliest"
	case kgo.NewOffset().AtEnd(), kgo.NoResetOffset().AtEnd():
		return "latest"
	case kgo.NewOffset().AtCommitted():
		return "none"
	}
	return "other"
}
