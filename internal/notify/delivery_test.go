package notify

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

func countsOf(n *Notifier, receiver int) Counts {
	_, counts := n.Status()
	return counts[receiver]
}

func TestADeadReceiverDelaysNoOtherAndHearsAllAfterARestart(t *testing.T) {
	t.Parallel()
	s, hung, failing, gone, sound := newSite(t), newHook(t), newHook(t), newHook(t), newHook(t)
	gone.Close()
	release := make(chan struct{})
	hung.answers(func(_ http.ResponseWriter, r *http.Request, _ []byte) bool {
		select {
		case <-release:
		case <-r.Context().Done():
		}
		return true
	})
	failing.answers(func(w http.ResponseWriter, r *http.Request, _ []byte) bool {
		http.Error(w, "cannot POST "+r.URL.Path, http.StatusBadGateway)
		return false
	})
	yaml := "receivers:\n" + s.receiver("hung", "webhook", hung) + s.receiver("failing", "webhook", failing) +
		s.receiver("gone", "slack", gone) + s.receiver("sound", "webhook", sound) + "alerts: [{to: [hung, failing, gone, sound]}]"
	n, stop := s.start(yaml)
	f := finding("billing", 0, schema.Lost, schema.Critical, 5)
	s.save(f)
	kafkatest.Eventually(t, "the alert", func() bool { return sound.count() == 1 && countsOf(n, 1).Failed > 2 && countsOf(n, 2).Failed > 0 })
	must.Succeed(t, s.db.Acknowledge(t.Context(), f, "on-call", ""))
	kafkatest.Eventually(t, "its end", func() bool { return sound.count() == 2 && countsOf(n, 1).Waiting == 2 })
	close(release)
	stop()
	rig.Contains(t, s.logged(), "502 Bad Gateway", "refused")
	assert.NotContains(t, s.logged(), "s3cr3t")

	failing.answer.Store(nil)
	_, stop = s.start(yaml)
	kafkatest.Eventually(t, "the backlog", func() bool { return failing.count() == 2 })
	stop()
	got := take[posted](t, failing)
	assert.Equal(t, "firing closed", string(got[0].Event+" "+got[1].Event), "order")
	assert.Equal(t, 2, sound.count(), "messages to the sound receiver")
}

func TestOneOfTwoProcessesSendsAndTheOtherTakesOver(t *testing.T) {
	t.Parallel()
	s, h := newSite(t), newHook(t)
	yaml := s.everythingTo("webhook", h)
	first, stop := s.start(yaml)
	kafkatest.Eventually(t, "the first to lead", first.sending.Load)
	second, stopSecond := s.start(yaml)
	kafkatest.Eventually(t, "the second to wait", func() bool { return strings.Contains(s.logged(), "another process") })
	f := finding("billing", 0, schema.Lost, schema.Critical, 5)
	s.save(f)
	kafkatest.Eventually(t, "the alert", func() bool { return countsOf(first, 0).Sent == 1 })
	stop()
	s.save(in(schema.Recovered, f))
	kafkatest.Eventually(t, "its end", func() bool { return countsOf(second, 0).Sent > 0 })
	stopSecond()
	assert.Equal(t, "[closed] lost in billing: recovered\n[critical] lost in billing: 1 finding on 1 partition, 5 records", h.titles(t), "messages")
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	s, h := newSite(t), newHook(t)
	step := s.byHand(s.everythingTo("webhook", h))
	h.answers(func(w http.ResponseWriter, r *http.Request, body []byte) bool {
		if r.URL.Path == secretPath && bytes.Contains(body, []byte("poison")) {
			w.Header().Set("Retry-After", "300")
			http.Redirect(w, r, "/login", http.StatusFound)
			return false
		}
		return true
	})
	s.save(finding("poison", 0, schema.Lost, schema.Critical, 1), finding("billing", 0, schema.Lost, schema.Warning, 1))
	step()
	s.skip(4 * time.Minute)
	step()
	assert.Equal(t, 0, h.count(), "before Retry-After")
	s.skip(2 * time.Minute)
	step()
	assert.Equal(t, "[warning] lost in billing: 1 finding on 1 partition, 1 record", h.titles(t), "after it")
	s.skip(outboxLife)
	step()
	assert.Equal(t, 1, strings.Count(s.logged(), "gave up on a message"), "given up")
}

func TestBadSecretsShowAtTheStartWithoutTheirValue(t *testing.T) {
	s := &site{t: t}
	for source, want := range map[string]string{
		"url-env: COMMITAUDIT_TEST_UNSET":                   "COMMITAUDIT_TEST_UNSET is unset",
		"url-file: " + s.file("hooks.example/s3cr3t"):       "starts with http",
		"url-file: " + s.file("http://x.example/s3cr3t\nb"): "one line",
		"url-file: " + s.file("\xff\xfeh\x00t\x00"):         "UTF-8",
	} {
		_, err := s.notifier("receivers: [{name: ops, slack: {" + source + "}}]\nalerts: [{to: ops}]")
		assert.ErrorContains(t, err, want, source)
		assert.NotContains(t, fmt.Sprint(err), "s3cr3t", source)
	}
}
