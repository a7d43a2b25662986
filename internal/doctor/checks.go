package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/collector/otlp"
)

func (f Facts) storeChecks() (checks []Check) {
	c := f.Store
	add := func(subject string, status Status, detail, next string) {
		checks = append(checks, Check{subject, Advice{status, detail, next}})
	}
	switch {
	case c.Unreachable != nil && c.Missing:
		add("ClickHouse", Fix, "The database does not exist.", "Check its name in --clickhouse, or run commitaudit serve, which creates it.")
		return checks
	case c.Unreachable != nil:
		add("ClickHouse", Fix, fmt.Sprintf("Cannot %v.", c.Unreachable), "Check the host, port, user and password in --clickhouse, and that the server runs.")
		return checks
	case c.TooOld:
		add("ClickHouse", Fix, "Version "+c.Version+" cannot run the views, which reinterpret strings as arrays.", "Upgrade ClickHouse, or use --data.")
	case c.Missing:
		add("ClickHouse", Fix, "The database holds no commitaudit store, or an older one.", "Run commitaudit serve, which sets it up.")
	case c.BadFormat != nil:
		add("ClickHouse", Fix, fmt.Sprintf("The store cannot be used: %v.", c.BadFormat), "")
	default:
		add("ClickHouse", OK, "Version "+c.Version+", with a store of the current format.", "")
	}

	if len(c.Denied) > 0 || c.ReadOnly {
		var lacks []string
		if len(c.Denied) > 0 {
			lacks = append(lacks, "lacks "+strings.Join(c.Denied, ", "))
		}
		if c.ReadOnly {
			lacks = append(lacks, "has the readonly setting")
		}
		detail := "This account " + strings.Join(lacks, ", and ") + "."
		if c.Analyzing && c.Readable() {
			add("Account", Note, detail+" It is enough for reading.", "")
		} else {
			add("Account", Fix, detail, "Give serve and import an account that has these rights.")
		}
	}

	switch {
	case !c.Readable():
	case c.Analyzing:
		add("Analysis", OK, "It is running.", "")
	case f.HasEvidence && len(f.Census) == 0:
		add("Analysis", Note, "No analysis is running, so only imported files are judged.", "")
	default:
		add("Analysis", Fix, "No analysis is running on this store, so no new span is received or judged.",
			"Start commitaudit serve, or give doctor the same --data or --clickhouse as serve.")
	}
	return checks
}

func (f Facts) spanChecks(services []Service) (checks []Check) {
	if refused := f.Census[otlp.Source{}]; refused != nil {
		checks = append(checks, Check{"Requests", Advice{
			// Any stray client can cause one, and nothing later shows that it has been fixed.
			Note, fmt.Sprintf("Refused as unreadable: %d, the last at %s. The first: %s.", refused.Refused, refused.LastSeen.UTC().Format(time.RFC3339), refused.FirstRejection),
			"Send OTLP over gRPC to --otlp-grpc (port 4317), and over HTTP to --otlp-http (port 4318).",
		}})
	}
	advice := Advice{Status: OK, Detail: "There are spans from Kafka consumers."}
	switch {
	case slices.ContainsFunc(services, func(s Service) bool { return s.Consumer }):
	case len(services) > 0:
		advice = Advice{Fix, "There are spans, but none is a Kafka consumer's (messaging.system=kafka).",
			"Instrument the consumer's Kafka client, and check that it has records to read and that no filter drops its spans."}
	case f.Store == nil:
		advice = Advice{Fix, "The files hold no spans.", "Export traces as OTLP JSON."}
	case f.HasEvidence:
		advice = Advice{Note, "The store has evidence, but serve has received no span in the last 3 days.", "To examine files, name them: commitaudit doctor FILE."}
	default:
		advice = Advice{Fix, "No span has arrived.",
			"Set OTEL_EXPORTER_OTLP_ENDPOINT in the consumer to serve's address: port 4318 for HTTP, 4317 for gRPC. " +
				"From another host or a container, serve needs --otlp-http and --otlp-grpc, as it listens on 127.0.0.1."}
	}
	return append(checks, Check{"Spans", advice})
}
