package franzaudit

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/commitaudit/commitaudit/test/must"
)

func TestSettings(t *testing.T) {
	member := kgo.ConsumerGroup(group)
	for want, opts := range map[string][]kgo.Opt{
		"{billing read_uncommitted earliest}": {member},
		"{billing read_committed latest}":     {member, kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd())},
		"{billing read_uncommitted none}":     {member, kgo.ConsumeStartOffset(kgo.NewOffset().AtCommitted())},
		"{billing read_uncommitted other}":    {member, kgo.ConsumeStartOffset(kgo.NewOffset().At(5))},
		"no kgo.ConsumerGroup":                {},
		"autocommit":                          {member, manual, kgo.GreedyAutoCommit()},
	} {
		s, err := readSettings(opts)
		assert.Contains(t, fmt.Sprint(s.consumer, err), want)
		assert.Equal(t, strings.HasPrefix(want, "{"), err == nil, "%s: error %v", want, err)
	}
}

// unusable is a hook, a logger and a SASL mechanism, and fails the test when it is used as any of them.
type unusable struct {
	sasl.Mechanism
	t *testing.T
}

func (u unusable) OnNewClient(*kgo.Client)                { u.t.Error("the hook heard of a client") }
func (u unusable) OnClientClosed(*kgo.Client)             { u.t.Error("the hook heard of a client's end") }
func (u unusable) Level() kgo.LogLevel                    { return kgo.LogLevelDebug }
func (u unusable) Log(_ kgo.LogLevel, s string, _ ...any) { u.t.Error("logged:", s) }
func (u unusable) Close()                                 { u.t.Error("the SASL mechanism was closed") }

// The bubble also fails the test if a goroutine is left.
func TestReadingSettingsRunsNothingOfTheUsers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		user := unusable{t: t}
		hooks := []kgo.Hook{user}
		// kgo's loops choose at random between work and an ended context.
		for range 50 {
			_, err := readSettings([]kgo.Opt{
				kgo.ConsumerGroup(group), kgo.ConsumeRegex(), kgo.ConsumeTopics(topic), kgo.WithHooks(hooks...), kgo.WithLogger(user), kgo.SASL(user),
				kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, map[string][]int32) { t.Error("a callback ran") }),
				kgo.Dialer(func(context.Context, string, string) (net.Conn, error) {
					t.Error("the dialer ran")
					return nil, errors.ErrUnsupported
				}),
			})
			if err != nil || hooks[0] != user {
				t.Fatalf("got %v, and the user's list of hooks holds %v", err, hooks)
			}
		}
		time.Sleep(2 * time.Hour)
	})
}

func TestOptionsOfAnotherFranzGoVersion(t *testing.T) {
	client, err := kgo.NewClient(kgo.ConsumerGroup(group))
	must.Succeed(t, err)
	defer client.Close()
	for _, c := range []struct {
		option string
		values []any
		want   string
	}{
		{"ConsumerGroup", []any{new(group)}, "not supported: kgo.ConsumerGroup holds a *string, not a string"},
		{"TransactionalID", []any{"id"}, "not supported: kgo.TransactionalID has no value"},
		{"Dialer", []any{&net.Dialer{}}, "not supported: kgo.Dialer holds a *net.Dialer"},
		{"AdjustFetchOffsetsFn", nil, "not supported: kgo.AdjustFetchOffsetsFn has no value"},
		{"WithHooks", []any{nil}, "not supported: kgo.WithHooks holds a <nil>"},
		{"WithHooks", []any{[]kgo.Hook{muteHooks{}, unusable{}}}, "kgo.WithHooks is not supported"},
		{"FetchIsolationLevel", []any{kgo.ReadCommitted()}, "{billing  earliest}"},
		{"FetchIsolationLevel", []any{int8(2)}, "{billing  earliest}"},
		{"ConsumeStartOffset", []any{int64(-2)}, "{billing read_uncommitted }"},
	} {
		s, err := settingsFrom(func(option any) []any {
			if option == c.option {
				return c.values
			}
			return client.OptValues(option)
		})
		assert.Contains(t, fmt.Sprint(s.consumer, err), c.want, "%s as %v", c.option, c.values)
		assert.Equal(t, strings.HasPrefix(c.want, "{"), err == nil, "%s as %v: error %v", c.option, c.values, err)
	}
}
