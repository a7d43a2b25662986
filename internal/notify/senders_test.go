package notify

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"strings"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/commitaudit/commitaudit/schema"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestNamesStayTextInSlack(t *testing.T) {
	t.Parallel()
	s, h := newSite(t), newHook(t)
	s.save(finding(hostile, 0, schema.Lost, schema.Critical, 5))
	step := s.byHand(s.everythingTo("slack", h) + `reports: [{name: r, cron: "@hourly", to: ops}]`)
	step()
	s.skip(time.Hour)
	step()
	got := take[map[string]any](t, h)
	assert.Len(t, got, 2, "messages")
	for _, m := range got {
		text := m["text"].(string)
		if m["mrkdwn"] != false || strings.ContainsAny(text, "<>\r\x1b") || !strings.Contains(text, `&lt;!channel&gt; &lt;https://x.example|a&gt; &amp;amp; *b*\r\nBcc`) {
			t.Errorf("%v", m)
		}
	}
}

func TestAlertmanagerIsRefreshedAndToldOfEveryEnd(t *testing.T) {
	t.Parallel()
	s, h := newSite(t), newHook(t)
	h.answers(func(_ http.ResponseWriter, r *http.Request, _ []byte) bool {
		return r.URL.Path == "/am/api/v2/alerts" && r.Header.Get("Authorization") == "Bearer t0ken"
	})
	yaml := fmt.Sprintf("receivers: [{name: am, alertmanager: {url: '%s/am/', token-file: %s}}]\nalerts: [{to: am}]", h.URL, s.file("t0ken\n"))
	s.skip(-time.Hour)
	step := s.byHand(yaml)
	step()
	expect := func(what, want string) {
		t.Helper()
		step()
		var got []string
		for _, request := range take[[]postableAlert](t, h) {
			for _, a := range request {
				got = append(got, fmt.Sprint(a.Labels["severity"], " ", a.EndsAt.After(time.Now())))
			}
		}
		assert.Equal(t, want, strings.Join(got, ", "), what)
	}
	s.save(finding("billing", 0, schema.Lost, schema.Warning, 5))
	expect("firing", "warning true")
	s.skip(refreshInterval)
	expect("a minute later", "warning true")
	s.save(finding("billing", 0, schema.Lost, schema.Critical, 5))
	expect("escalated", "critical true, warning false")
	step = s.byHand(yaml)
	expect("restarted", "critical true")
	s.save(in(schema.Recovered, finding("billing", 0, schema.Lost, schema.Critical, 5)))
	expect("recovered", "critical false")
	s.skip(refreshInterval)
	expect("afterwards", "")
}

// mailbox is an SMTP session that takes letters only after a login.
type mailbox struct {
	letters  chan string
	loggedIn bool
}

func (*mailbox) AuthMechanisms() []string { return []string{sasl.Plain} }
func (b *mailbox) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		b.loggedIn = user == "audit" && password == "s3cr3t"
		if !b.loggedIn {
			return errors.New("wrong password " + password)
		}
		return nil
	}), nil
}
func (*mailbox) Reset()                               {}
func (*mailbox) Logout() error                        { return nil }
func (*mailbox) Mail(string, *smtp.MailOptions) error { return nil }
func (b *mailbox) Rcpt(to string, _ *smtp.RcptOptions) error {
	if !b.loggedIn || to != "ops@example.com" {
		return errors.New("refused")
	}
	return nil
}
func (b *mailbox) Data(r io.Reader) error {
	letter, err := io.ReadAll(r)
	b.letters <- string(letter)
	return err
}

func (s *site) mailServer(mode, password string, letters chan string) (yaml string) {
	certified := httptest.NewTLSServer(nil)
	defer certified.Close()
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &mailbox{letters: letters}, nil }))
	secure := &tls.Config{Certificates: certified.TLS.Certificates}
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	switch mode {
	case "starttls":
		server.TLSConfig = secure
	case "implicit":
		listener = tls.NewListener(listener, secure)
	default:
		mode, server.AllowInsecureAuth = "starttls", true
	}
	go func() { _ = server.Serve(listener) }()
	s.t.Cleanup(func() { server.Close() })
	authority := s.file(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw})))
	return fmt.Sprintf(`receivers: [{name: %[1]s, email: {server: '%s', tls: %[1]s, ca-file: %[3]s, username: audit, password-file: %s,
  from: Audit <audit@example.com>, to: ops@example.com}}]`+"\n", mode, listener.Addr(), authority, s.file(password))
}

func TestEmail(t *testing.T) {
	t.Parallel()
	s, letters := newSite(t), make(chan string, 10)
	s.save(finding(hostile, 0, schema.Lost, schema.Critical, 5))
	next := func() *mail.Message {
		t.Helper()
		require.Len(t, letters, 1, s.logged())
		letter, err := mail.ReadMessage(strings.NewReader(<-letters))
		must.Succeed(t, err)
		return letter
	}
	const shown = `<!channel> <https://x.example|a> &amp; *b*\r\nBcc: x@example.com\r\n.\r\n\x1b[2Jü`

	s.byHand(s.mailServer("plain text only", "s3cr3t", letters) + "alerts: [{to: starttls}]")()
	s.byHand(s.mailServer("starttls", "old-s3cr3t", letters) + "alerts: [{to: starttls}]")()
	if log := s.logged(); len(letters) > 0 || strings.Contains(log, "s3cr3t") || !strings.Contains(log, "STARTTLS") || !strings.Contains(log, "wrong password") {
		t.Fatalf("%d letters without TLS or a login\n%s", len(letters), log)
	}

	s.byHand(s.mailServer("starttls", "s3cr3t", letters) + "alerts: [{to: starttls}]")()
	letter := next()
	subject, err := new(mime.WordDecoder).DecodeHeader(letter.Header.Get("Subject"))
	must.Succeed(t, err)
	assert.Equal(t, "[critical] lost in "+shown+": 1 finding on 1 partition, 5 records", subject, "subject")
	assert.Empty(t, letter.Header.Get("Bcc"), "Bcc")
	body := must.Get(io.ReadAll(quotedprintable.NewReader(letter.Body)))
	assert.Contains(t, string(body), "Hosts: host-"+shown, "the body names the host")

	step := s.byHand(s.mailServer("implicit", "s3cr3t", letters) + `reports: [{name: r, cron: "@hourly", to: implicit}]`)
	step()
	s.skip(time.Hour)
	step()
	letter = next()
	_, parameters, err := mime.ParseMediaType(letter.Header.Get("Content-Type"))
	must.Succeed(t, err)
	parts := multipart.NewReader(letter.Body, parameters["boundary"])
	for _, want := range []string{shown, "&lt;!channel&gt;"} {
		part, err := parts.NextPart()
		must.Succeed(t, err)
		text, _ := io.ReadAll(part)
		assert.Contains(t, string(text), want)
	}
}
