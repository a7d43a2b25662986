package tap

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/exporters/internal/spantest"
	"github.com/commitaudit/commitaudit/exporters/recorder"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestAJoinReleasesWhatItDoesNotOwn(t *testing.T) {
	cooperative := kmsg.ConsumerMemberMetadata{Version: 1, OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "orders", Partitions: []int32{1}}}}
	for name, c := range map[string]struct {
		group  string
		member kmsg.ConsumerMemberMetadata
		held   []int32
	}{
		"eager":         {group: "billing"},
		"cooperative":   {group: "billing", member: cooperative, held: []int32{1}},
		"another group": {group: "shipping", held: []int32{0, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := recorder.New(recorder.Consumer{Group: "billing"}, recorder.Options{Exporter: &spantest.Collector{}})
			must.Succeed(t, err)
			defer r.Close()
			r.Polled(recorder.Partition{Topic: "orders", ID: 0}, 0, 9)
			r.Polled(recorder.Partition{Topic: "orders", ID: 1}, 0, 9)

			client, broker := net.Pipe()
			defer client.Close()
			go func() { _, _ = io.Copy(io.Discard, broker) }()
			tap := &Tap{Recorder: r, Group: "billing", ReleaseOnJoin: true}
			conn, _ := tap.Dialer(func(context.Context, string, string) (net.Conn, error) { return client, nil })(t.Context(), "", "")
			join := &kmsg.JoinGroupRequest{Version: 7, Group: c.group, Protocols: []kmsg.JoinGroupRequestProtocol{{Metadata: c.member.AppendTo(nil)}}}
			_, err = conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, join, 1))
			require.NoError(t, err)

			var held []int32
			for _, p := range r.Held() {
				held = append(held, p.ID)
			}
			assert.ElementsMatch(t, c.held, held)
		})
	}
}
