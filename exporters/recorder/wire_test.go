package recorder

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestTheOfficialDecoderReadsEncodedOffsets(t *testing.T) {
	var collector receiver
	r := start(t, Options{Endpoint: collector.serveHTTP(t)})
	var got, want []int64
	for _, offset := range []int64{0, 127, 1 << 14, 1<<35 - 1, math.MaxInt64 - 1} {
		r.Polled(orders, offset, offset)
		want = append(want, offset, offset+1)
	}
	must.Succeed(t, r.Close())
	for _, s := range collector.spans {
		for _, a := range s.GetAttributes() {
			for _, value := range a.GetValue().GetArrayValue().GetValues() {
				if a.GetKey() == schema.AttrOffsets {
					got = append(got, value.GetIntValue())
				}
			}
		}
	}
	assert.Equal(t, want, got)
}
