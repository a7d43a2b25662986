package config

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestMistakesInNotificationsNameTheirLineAndNoSecret(t *testing.T) {
	const ops = "receivers:\n  - {name: ops, slack: {url-env: HOOK}}\n  - {name: am, alertmanager: {url: 'http://am.example'}}\n"
	const mail = "receivers:\n  - name: m\n    email: {server: 'mail.example:25', from: a@example.com, to: b@example.com, "
	for content, want := range map[string]string{
		"receivers:\n  - name: a\n    slack:\n      url: https://x.example/s3cr3t":     ":4: receivers.slack.url: unknown key",
		"receivers:\n  - {name: a, slack: {url-env: 'https://x.example/s3cr3t'}}":      ":2: receivers.slack.url-env: want the name",
		"receivers:\n  - {name: a, webhook: {url-file: 'https://x.example/s3cr3t'}}":   ":2: receivers.webhook.url-file: want the path",
		"receivers:\n  - {name: a, alertmanager: {url: 'https://u:s3cr3t@x.example'}}": "belongs in url-file",
		"receivers:\n  - {name: a}":                                                         "give one of slack",
		"receivers:\n  - {name: a, slack: {}}":                                              "give either url-file or url-env",
		mail + "password: s3cr3t}":                                                          ":3: receivers.email.password: unknown key",
		mail + "username: u, password-env: P, tls: none}":                                   "not sent without tls",
		ops + "  - {name: ops, slack: {url-env: B}}":                                        ":4: receivers: \"ops\" is already",
		ops + "alerts:\n  - to: ops\n    severty: info":                                     ":6: alerts.severty: unknown key",
		ops + "alerts:\n  - to: [ops, opps]":                                                ":5: alerts.to: \"opps\" is not listed",
		ops + "reports:\n  - {name: r, to: am, cron: '@daily'}":                             "takes alerts and no reports",
		ops + "reports:\n  - {name: r, to: ops, cron: '0 9 * *'}":                           ":5: reports.cron:",
		ops + "reports:\n  - {name: r, to: ops, cron: 'TZ=UTC'}":                            "the zone goes in time-zone",
		ops + "reports:\n  - {name: r, to: ops, cron: '0 0 30 2 *'}":                        "no day that exists",
		ops + "reports:\n  - {name: r, to: ops, cron: '@daily', time-zone: Europe/Berlinn}": ":5: reports.time-zone:",
	} {
		if _, err := load(t, content); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%s\n got %v\nwant %s", content, err, want)
		}
	}
}

func TestSchedulesAcrossChangesOfTheClocks(t *testing.T) {
	for _, c := range []struct{ zone, cron, from, want string }{
		{"America/New_York", "30 2 * * *", "2027-03-13", "13 07:30, 14 07:30, 15 06:30"},
		{"Europe/Berlin", "30 2 * * *", "2027-03-27", "27 01:30, 28 01:30, 29 00:30"},
		{"America/New_York", "30 1 * * *", "2027-11-06", "06 05:30, 07 05:30, 08 06:30"},
		{"Europe/Berlin", "30 2 * * *", "2027-10-30", "30 00:30, 31 01:30, 01 01:30"},
		{"Europe/Berlin", "0 9 * * sat,sun", "2027-03-26", "27 08:00, 28 07:00, 03 07:00"},
		{"Europe/Berlin", "@hourly", "2027-03-28", "28 01:00, 28 02:00, 28 03:00"},
	} {
		f := mustLoad(t, "receivers: [{name: a, slack: {url-env: A}}]\nreports: [{name: r, to: a, time-zone: "+c.zone+", cron: '"+c.cron+"'}]")
		at, _ := time.Parse(time.DateOnly, c.from)
		var got []string
		for range 3 {
			at = f.Receivers()[0].Reports[0].Schedule.Next(at)
			got = append(got, at.UTC().Format("02 15:04"))
		}
		assert.Equal(t, c.want, strings.Join(got, ", "), c.zone+" "+c.cron)
	}
}
