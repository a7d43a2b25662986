package notify

import (
	"bytes"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/commitaudit/commitaudit/internal/assert"
	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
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
	assert.Eventually(t, "the alert", func() bool { return sound.count() == 1 && countsOf(n, 1).Failed > 2 && countsOf(n, 2).Failed > 0 })
	must.Succeed(t, s.db.Acknowledge(t.Context(), f, "on-call", ""))
	assert.Eventually(t, "its end", func() bool { return sound.count() == 2 && countsOf(n, 1).Waiting == 2 })
	close(release)
	stop()
	if log := s.logged(); strings.Contains(log, "s3cr3t") || !strings.Contains(log, "502 Bad Gateway") || !strings.Contains(log, "refused") {
		t.Errorf("the log should give the causes and no secret:\n%s", log)
	}

	failing.answer.Store(nil)
	_, stop = s.start(yaml)
	assert.Eventually(t, "the backlog", func() bool { return failing.count() == 2 })
	stop()
	got := take[posted](t, failing)
	assert.Equal(t, "order", got[0].Event+" "+got[1].Event, "firing closed")
	assert.Equal(t, "messages to the sound receiver", sound.count(), 2)
}

func TestOneOfTwoProcessesSendsAndTheOtherTakesOver(t *testing.T) {
	t.Parallel()
	s, h := newSite(t), newHook(t)
	yaml := s.everythingTo("webhook", h)
	first, stop := s.start(yaml)
	assert.Eventually(t, "the first to lead", first.sending.Load)
	second, stopSecond := s.start(yaml)
	assert.Eventually(t, "the second to wait", func() bool { return strings.Contains(s.logged(), "another process") })
	f := finding("billing", 0, schema.Lost, schema.Critical, 5)
	s.save(f)
	assert.Eventually(t, "the alert", func() bool { return countsOf(first, 0).Sent == 1 })
	stop()
	s.save(in(schema.Recovered, f))
	assert.Eventually(t, "its end", func() bool { return countsOf(second, 0).Sent > 0 })
	stopSecond()
	assert.Equal(t, "messages", h.titles(t), "[closed] lost in billing: recovered\n[critical] lost in billing: 1 finding on 1 partition, 5 records")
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
	assert.Equal(t, "before Retry-After", h.count(), 0)
	s.skip(2 * time.Minute)
	step()
	assert.Equal(t, "after it", h.titles(t), "[warning] lost in billing: 1 finding on 1 partition, 1 record")
	s.skip(outboxLife)
	step()
	assert.Equal(t, "given up", strings.Count(s.logged(), "gave up on a message"), 1)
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
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%s: %v", source, err)
		}
	}
}
