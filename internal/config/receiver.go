package config

import (
	"errors"
	"fmt"
	"net"
	"net/mail"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/commitaudit/commitaudit/internal/secrets"
)

// Receiver is a place that messages go to. Exactly one of its ways is set.
type Receiver struct {
	Name                         string
	Slack, Webhook, Alertmanager *Endpoint
	Email                        *Email
	// Routes choose its alerts, and Reports are those that it is sent.
	Routes  []Route
	Reports []Report
}

// Endpoint is an HTTP service. Its address is Public, or else the secret URL.
type Endpoint struct {
	Public     string
	URL, Token secrets.Secret
}

// Email is an SMTP server and the addresses of a message.
type Email struct {
	Host     string
	Port     int
	TLS      string
	CAFile   string
	Username string
	Password secrets.Secret
	From     string
	To       []string
}

// The values of Email.TLS.
const (
	StartTLS    = "starttls"
	ImplicitTLS = "implicit"
	NoTLS       = "none"
)

func (f *File) addReceiver(node *yaml.Node) error {
	var r Receiver
	ways := 0
	endpoint := func(into **Endpoint, public, token bool) reader {
		return func(node *yaml.Node) error {
			*into, ways = &Endpoint{}, ways+1
			return (*into).read(node, public, token)
		}
	}
	err := fields{
		"name":         one(&r.Name, text),
		"slack":        endpoint(&r.Slack, false, false),
		"webhook":      endpoint(&r.Webhook, false, true),
		"alertmanager": endpoint(&r.Alertmanager, true, true),
		"email": func(node *yaml.Node) error {
			r.Email, ways = &Email{TLS: StartTLS}, ways+1
			return r.Email.read(node)
		},
	}.read(node, "name")
	switch {
	case err != nil:
		return err
	case ways != 1:
		return errors.New("give one of slack, email, webhook and alertmanager")
	case f.receiver(r.Name) != nil:
		return fmt.Errorf("%q is already the name of another receiver", r.Name)
	}
	f.receivers = append(f.receivers, r)
	return nil
}

func (f *File) receiver(name string) *Receiver {
	for i := range f.receivers {
		if f.receivers[i].Name == name {
			return &f.receivers[i]
		}
	}
	return nil
}

func (e *Endpoint) read(node *yaml.Node, public, token bool) error {
	keys := fields{}
	keys.secret("url", &e.URL)
	if public {
		keys["url"] = one(&e.Public, publicURL)
	}
	if token {
		keys.secret("token", &e.Token)
	}
	if err := keys.read(node); err != nil {
		return err
	}
	if e.Token.Given() {
		if err := e.Token.Validate("token"); err != nil {
			return err
		}
	}
	switch {
	case public && (e.Public != "") == e.URL.Given():
		return errors.New("give one of url, url-file and url-env")
	case e.Public != "":
		return nil
	}
	return e.URL.Validate("url")
}

func (e *Email) read(node *yaml.Node) error {
	keys := fields{
		"server":   one(&e.Host, e.server),
		"tls":      one(&e.TLS, oneOf(StartTLS, ImplicitTLS, NoTLS)),
		"ca-file":  one(&e.CAFile, text),
		"username": one(&e.Username, text),
		"from":     one(&e.From, address),
		"to":       several(&e.To, address),
	}
	keys.secret("password", &e.Password)
	err := keys.read(node, "server", "from", "to")
	switch {
	case err != nil || (e.Username == "" && e.Password == secrets.Secret{}):
		return err
	case e.Username == "":
		return errors.New("username is missing")
	case e.TLS == NoTLS:
		return errors.New("a password is not sent without tls")
	}
	return e.Password.Validate("password")
}

func (e *Email) server(value string) (string, error) {
	host, port, _ := net.SplitHostPort(value)
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || host == "" || number == 0 {
		return "", errors.New("want HOST:PORT, such as smtp.example.com:587")
	}
	e.Port = int(number)
	return host, nil
}

func address(value string) (string, error) {
	if _, err := mail.ParseAddress(value); err != nil {
		return "", fmt.Errorf("%q is not one e-mail address", value)
	}
	return value, nil
}

func publicURL(value string) (string, error) {
	if strings.Contains(value, "@") {
		return "", errors.New("a URL with a password belongs in url-file or url-env")
	}
	return value, nil
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// secret adds the keys name-file and name-env. It refuses what looks like the
// secret itself, which the error about a missing file or variable would repeat.
func (f fields) secret(name string, into *secrets.Secret) {
	f[name+"-file"] = one(&into.File, func(value string) (string, error) {
		if strings.Contains(value, "://") {
			return "", errors.New("want the path of a file that holds the secret")
		}
		return value, nil
	})
	f[name+"-env"] = one(&into.Env, func(value string) (string, error) {
		if !variableName.MatchString(value) {
			return "", errors.New("want the name of a variable that holds the secret")
		}
		return value, nil
	})
}
