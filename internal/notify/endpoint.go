package notify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/commitaudit/commitaudit/internal/config"
)

const (
	sendTimeout      = 15 * time.Second
	longestRestAsked = 10 * time.Minute
)

// client follows no redirect, which would turn the POST into a GET that succeeds and delivers nothing.
var client = &http.Client{Timeout: sendTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// refusal is an answer other than 2xx. Its body is left out, since it may repeat the URL.
type refusal struct {
	status     int
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	return fmt.Sprintf("the answer was %d %s", r.status, http.StatusText(r.status))
}

// endpoint posts JSON. It reads its secrets each time, so that they can be rotated.
type endpoint struct{ *config.Endpoint }

func (e endpoint) secrets() (address *url.URL, token string, err error) {
	secret, urlErr := e.URL.Value("url")
	token, tokenErr := e.Token.Value("token")
	if err := errors.Join(urlErr, tokenErr); err != nil {
		return nil, "", err
	}
	address, err = url.Parse(strings.TrimSpace(cmp.Or(e.Public, secret)))
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return nil, "", errors.New("its URL is not one line of UTF-8 that starts with http:// or https://")
	}
	return address, strings.TrimSpace(token), nil
}

func (e endpoint) check() error {
	_, _, err := e.secrets()
	return err
}

func (e endpoint) post(ctx context.Context, path string, value any) error {
	address, token, err := e.secrets()
	if err != nil {
		return err
	}
	if path != "" {
		address = address.JoinPath(path)
	}
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4096) // A drained connection is used again.
	if response.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32)
	return &refusal{response.StatusCode, min(time.Duration(seconds)*time.Second, longestRestAsked)}
}

func withoutURL(err error) error {
	if whole, ok := errors.AsType[*url.Error](err); ok {
		return whole.Err
	}
	return err
}
