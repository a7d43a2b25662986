package simulator

import (
	"bytes"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/commitaudit/commitaudit/test/must"
)

// JSON encodes r as one line of OTLP JSON, without a line ending.
func (r Request) JSON() []byte { return bytes.TrimSpace(JSONLines(r.Proto())) }

// JSONLines turns requests in protobuf into a file for `commitaudit check`.
// protojson will not do: it writes ids in base64, where OTLP wants hex.
func JSONLines(requests ...[]byte) (file []byte) {
	for _, request := range requests {
		spans := must.Get(new(ptrace.ProtoUnmarshaler).UnmarshalTraces(request))
		file = append(append(file, must.Get(new(ptrace.JSONMarshaler).MarshalTraces(spans))...), '\n')
	}
	return file
}
