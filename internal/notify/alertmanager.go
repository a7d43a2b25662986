package notify

import (
	"context"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/schema"
)

const (
	refreshInterval = time.Minute
	// lapse is long, so that an outage of commitaudit is not announced as a recovery.
	lapse      = 6 * time.Hour
	alertsPath = "api/v2/alerts"
)

type alertmanager struct{ endpoint }

// postableAlert is that of Alertmanager's API, version 2.
type postableAlert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
}

func postable(m *Message, severity schema.Severity, endsAt time.Time) postableAlert {
	a := m.Alert
	return postableAlert{
		Labels: map[string]string{
			"alertname": "CommitAuditFinding", "kind": string(a.Kind), "severity": string(severity), "cluster": a.Cluster, "group": a.Group,
		},
		Annotations: map[string]string{"summary": m.title(), "description": strings.TrimSpace(m.text())},
		StartsAt:    a.Since, EndsAt: endsAt,
	}
}

func (a alertmanager) send(ctx context.Context, m *Message) error {
	endsAt := time.Now().Add(lapse)
	// Alertmanager refuses an alert that ends before it starts, as one would after a clock was set back.
	ended := m.Alert.Since.Add(max(m.At.Sub(m.Alert.Since), time.Millisecond))
	if m.Event == Closed {
		endsAt = ended
	}
	alerts := []postableAlert{postable(m, m.Alert.Severity, endsAt)}
	// With other labels it is another alert, so the old one has to end.
	if m.Before != nil && m.Before.Severity != m.Alert.Severity {
		alerts = append(alerts, postable(m, m.Before.Severity, ended))
	}
	return a.post(ctx, alertsPath, alerts)
}

func (a alertmanager) refresh(ctx context.Context, firing []Alert) error {
	var alerts []postableAlert
	for _, alert := range firing {
		alerts = append(alerts, postable(&Message{Event: Firing, Alert: &alert}, alert.Severity, time.Now().Add(lapse)))
	}
	return a.post(ctx, alertsPath, alerts)
}
