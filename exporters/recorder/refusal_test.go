package recorder

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestOnlyARefusalOfContentDropsARequest(t *testing.T) {
	const kept, declared, silent = "1 process orders; 2 commit orders; 3 close", "0 dropped orders; 2 commit orders; 3 close", "2 commit orders; 3 close"
	throttled, err := status.New(codes.ResourceExhausted, "").WithDetails(&errdetails.RetryInfo{})
	must.Succeed(t, err)
	for name, c := range map[string]struct {
		server *receiver
		want   string
	}{
		"400":                {&receiver{refusals: 1, httpCode: 400}, declared},
		"413":                {&receiver{refusals: 1, httpCode: 413}, declared},
		"400 twice":          {&receiver{refusals: 2, httpCode: 400}, silent},
		"401":                {&receiver{refusals: 1, httpCode: 401}, kept},
		"404":                {&receiver{refusals: 1, httpCode: 404}, kept},
		"503":                {&receiver{refusals: 1, httpCode: 503}, kept},
		"invalid argument":   {&receiver{refusals: 1, grpcError: status.Error(codes.InvalidArgument, "")}, declared},
		"resource exhausted": {&receiver{refusals: 1, grpcError: status.Error(codes.ResourceExhausted, "")}, declared},
		"throttled":          {&receiver{refusals: 1, grpcError: throttled.Err()}, kept},
		"unauthenticated":    {&receiver{refusals: 1, grpcError: status.Error(codes.Unauthenticated, "")}, kept},
	} {
		t.Run(name, func(t *testing.T) {
			var log errorLog
			options := Options{Endpoint: c.server.serveHTTP(t), OnError: log.add}
			if c.server.grpcError != nil {
				options.Endpoint, options.Protocol = c.server.serveGRPC(t), "grpc"
			}
			r := start(t, options)
			r.Done(untraced, orders, 7, schema.OK)
			must.Succeed(t, r.Flush(t.Context()))
			commit(r, orders, 8)
			must.Succeed(t, r.Close())
			c.server.mu.Lock()
			defer c.server.mu.Unlock()
			var arrived []string
			for _, s := range c.server.spans {
				arrived = append(arrived, fmt.Sprint(s.Attributes[0].Value.GetIntValue(), " ", s.Name))
			}
			assert.Equal(t, c.want, strings.Join(arrived, "; "))
			assert.Equal(t, c.want != kept, log.count("for good") == 1, "reports: %v", &log.errors)
		})
	}
}

func TestARefusedRequestKeepsItsReleaseAndClose(t *testing.T) {
	var got []string
	for _, s := range declareDropped([]span{
		{seq: 1, op: schema.OpPoll, partition: orders, offsets: schema.Ranges{{Start: 0, End: 5}}},
		{seq: 2, op: schema.OpProcess, partition: orders, offsets: schema.Ranges{{Start: 8, End: 9}}},
		{seq: 3, op: schema.OpCommit, partition: orders, position: 9},
		{seq: 4, op: schema.OpRelease, partition: orders, position: 9},
		{seq: 5, op: opClose},
	}) {
		name, _, _ := (&encoder{pairs: plainPairs}).describe(&s)
		got = append(got, fmt.Sprint(s.seq, " ", name, " ", s.offsets))
	}
	assert.Equal(t, "0 dropped orders 0-4, 8|4 release orders |5 close ", strings.Join(got, "|"))
}
