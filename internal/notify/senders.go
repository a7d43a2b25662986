package notify

import (
	"context"
	"strings"

	"github.com/commitaudit/commitaudit/internal/config"
)

// sender delivers messages one way. Its errors hold no secret.
type sender interface {
	// check reads the secrets, and contacts nobody.
	check() error
	send(context.Context, *Message) error
}

func senderFor(r config.Receiver) sender {
	switch {
	case r.Slack != nil:
		return slack{endpoint{r.Slack}}
	case r.Webhook != nil:
		return webhook{endpoint{r.Webhook}}
	case r.Alertmanager != nil:
		return alertmanager{endpoint{r.Alertmanager}}
	}
	return email{r.Email}
}

type webhook struct{ endpoint }

func (w webhook) send(ctx context.Context, m *Message) error {
	return w.post(ctx, "", struct {
		*Message
		Title string `json:"title"`
		Text  string `json:"text"`
	}{m, m.title(), m.text()})
}

type slack struct{ endpoint }

// slackText escapes the three characters that make mentions and links even where formatting is off.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (s slack) send(ctx context.Context, m *Message) error {
	return s.post(ctx, "", map[string]any{
		"text":   slackText.Replace(m.title() + "\n" + m.text()),
		"mrkdwn": false, "parse": "none", "link_names": false, "unfurl_links": false, "unfurl_media": false,
	})
}
