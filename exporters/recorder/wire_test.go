package recorder

import (
	"math"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/commitaudit/commitaudit/schema"
)

func TestTheOfficialDecoderReadsEncodedOffsets(t *testing.T) {
	var collector receiver
	server := httptest.NewServer(&collector)
	defer server.Close()
	r := start(t, Options{Endpoint: server.URL})
	var got, want []int64
	for _, offset := range []int64{0, 127, 1 << 14, 1<<35 - 1, math.MaxInt64 - 1} {
		r.Polled(orders, offset, offset)
		want = append(want, offset, offset+1)
	}
	mustClose(t, r)
	for _, s := range collector.spans {
		for _, a := range s.GetAttributes() {
			for _, value := range a.GetValue().GetArrayValue().GetValues() {
				if a.GetKey() == schema.AttrOffsets {
					got = append(got, value.GetIntValue())
				}
			}
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
