package franzaudit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/exporters/internal/tap"
	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/schema"
)

type adjustFunc = func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error)

// settings are what the user's options come to.
type settings struct {
	consumer      recorder.Consumer
	transactional bool
	dial          tap.Dial // with TLS, if any
	adjust        adjustFunc
}

// readSettings asks an idle client, since kgo options are opaque. That client has nothing to consume and its
// context has ended, so it never connects and its goroutines return. Close would close the user's SASL mechanisms.
func readSettings(opts []kgo.Opt) (settings, error) {
	if err := kgo.ValidateOpts(opts...); err != nil {
		return settings{}, err
	}
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	idle, err := kgo.NewClient(slices.Concat([]kgo.Opt{kgo.WithHooks(muteHooks{})}, opts, []kgo.Opt{
		kgo.WithContext(ended), kgo.ConsumeTopics(), kgo.ConsumePartitions(nil), kgo.MetadataMaxAge(time.Hour),
		kgo.WithLogger(kgo.BasicLogger(io.Discard, kgo.LogLevelNone, nil)),
	})...)
	if err != nil {
		return settings{}, err
	}
	return settingsFrom(idle.OptValues)
}

// muteHooks is the idle client's first hook, and takes the place of the others before they run: no option removes
// a hook. One that registers metrics, for example, must hear of one client only.
type muteHooks struct{}

func (muteHooks) OnNewClient(client *kgo.Client) {
	hooks, _ := client.OptValue(kgo.WithHooks).([]kgo.Hook)
	for i := range hooks {
		hooks[i] = muteHooks{}
	}
}

// optValues is kgo.Client.OptValues, whose results may change type with any version of franz-go.
type optValues func(option any) []any

func settingsFrom(values optValues) (settings, error) {
	var s settings
	var hooks []kgo.Hook
	// A guess at any of these would change what the consumer does, or whose commits are judged.
	err := errors.Join(
		readOption(values, "ConsumerGroup", 0, &s.consumer.Group),
		readOption(values, "TransactionalID", 1, &s.transactional),
		readOption(values, "Dialer", 0, &s.dial),
		readOption(values, "AdjustFetchOffsetsFn", 0, &s.adjust),
		readOption(values, "WithHooks", 0, &hooks),
	)
	switch {
	case err != nil:
		return s, fmt.Errorf("franzaudit: this version of franz-go is not supported: %w", err)
	case slices.ContainsFunc(hooks, func(h kgo.Hook) bool { return h != muteHooks{} }):
		return s, errors.New("franzaudit: kgo.WithHooks is not supported with this version of franz-go")
	case s.consumer.Group == "":
		return s, errors.New("franzaudit: the options name no kgo.ConsumerGroup, so there are no commits to audit")
	}
	// Where these two stay unknown, the audit takes them from the group's policy.
	var level int8
	if readOption(values, "FetchIsolationLevel", 0, &level) == nil {
		s.consumer.Isolation = map[int8]string{0: schema.ReadUncommitted, 1: schema.ReadCommitted}[level]
	}
	var start kgo.Offset
	if readOption(values, "ConsumeStartOffset", 0, &start) == nil {
		s.consumer.ResetPolicy = resetPolicy(start)
	}
	return s, nil
}

// readOption stores an option's i-th value in into.
func readOption[T any](values optValues, option string, i int, into *T) error {
	all := values(option)
	if i >= len(all) {
		return fmt.Errorf("kgo.%s has no value", option)
	}
	value, ok := all[i].(T)
	if !ok {
		return fmt.Errorf("kgo.%s holds a %T, not a %T", option, all[i], value)
	}
	*into = value
	return nil
}

func resetPolicy(start kgo.Offset) string {
	switch start {
	case kgo.NewOffset().AtStart(), kgo.NoResetOffset().AtStart():
		return schema.ResetEarliest
	case kgo.NewOffset().AtEnd(), kgo.NoResetOffset().AtEnd():
		return schema.ResetLatest
	case kgo.NewOffset().AtCommitted():
		return schema.ResetNone
	}
	return "other"
}
