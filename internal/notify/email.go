package notify

import (
	"context"
	"errors"
	"strings"

	"github.com/wneessen/go-mail"

	"github.com/commitaudit/commitaudit/internal/config"
	"github.com/commitaudit/commitaudit/internal/report"
	"github.com/commitaudit/commitaudit/internal/secrets"
)

type email struct{ *config.Email }

func (e email) check() error {
	_, _, err := e.client()
	return err
}

func (e email) client() (client *mail.Client, password string, err error) {
	trust, err := (&secrets.TLS{CAFile: e.CAFile, ServerName: e.Host}).Config()
	if err != nil {
		return nil, "", err
	}
	options := []mail.Option{mail.WithPort(e.Port), mail.WithTimeout(sendTimeout), mail.WithTLSConfig(trust), mail.WithoutRset()}
	switch e.TLS {
	case config.ImplicitTLS:
		options = append(options, mail.WithSSL())
	case config.NoTLS:
		options = append(options, mail.WithTLSPolicy(mail.NoTLS))
	}
	if password, err = e.Password.Value("password"); err != nil {
		return nil, "", err
	}
	if password != "" {
		options = append(options, mail.WithSMTPAuth(mail.SMTPAuthAutoDiscover), mail.WithUsername(e.Username), mail.WithPassword(password))
	}
	client, err = mail.NewClient(e.Host, options...)
	return client, password, err
}

func (e email) send(ctx context.Context, m *Message) error {
	client, password, err := e.client()
	if err != nil {
		return err
	}
	letter := mail.NewMsg()
	letter.Subject(m.title())
	letter.SetMessageIDWithValue(m.ID + "@commitaudit")
	letter.SetGenHeader("Auto-Submitted", "auto-generated")
	letter.SetBodyString(mail.TypeTextPlain, m.text())
	if m.Report != nil {
		var page strings.Builder
		if err := m.Report.Write(&page, report.HTML); err != nil {
			return err
		}
		letter.AddAlternativeString(mail.TypeTextHTML, page.String())
	}
	if err := errors.Join(letter.From(e.From), letter.To(e.To...)); err != nil {
		return err
	}
	// Once the server has taken the letter, a failure to say goodbye is no reason to send it again.
	if err = client.DialAndSendWithContext(ctx, letter); err == nil || letter.IsDelivered() {
		return nil
	}
	if password != "" {
		// A server may repeat what it was sent.
		return errors.New(strings.ReplaceAll(err.Error(), password, "***"))
	}
	return err
}
