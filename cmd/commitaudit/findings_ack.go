package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	account "os/user"
	"strings"
	"unicode/utf8"

	"github.com/commitaudit/commitaudit/internal/query"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/schema"
)

const maxNoteLength = 4000

type ackCommand struct {
	ID   string `arg:"" help:"The finding's id."`
	Note string `required:"" placeholder:"TEXT" help:"What was decided, and why."`
	By   string `placeholder:"NAME" help:"Who decided. The default is your login name."`
}

func (ackCommand) Help() string {
	return `The finding becomes acknowledged. It is open again as soon as it gains a record or becomes more severe. A second ack replaces the first.

Example:

  commitaudit findings ack 9f2c41d07ab3 --note "Refunded by hand" --by payments-oncall`
}

// AfterApply refuses a bad note before any store is opened.
func (c *ackCommand) AfterApply() error {
	switch text := c.Note + c.By; {
	case strings.TrimSpace(c.Note) == "":
		return errors.New("--note is empty: say what was decided")
	case !utf8.ValidString(text) || utf8.RuneCountInString(text) > maxNoteLength:
		return fmt.Errorf("--note and --by take UTF-8 text of up to %d characters", maxNoteLength)
	case c.By != "":
		return nil
	}
	login, err := account.Current()
	if err != nil {
		return fmt.Errorf("give --by, since your login name is unknown: %w", err)
	}
	c.By = login.Username
	return nil
}

func (c ackCommand) record(ctx context.Context, db *store.Store, format render.Format) error {
	f, err := query.Finding(ctx, db, c.ID)
	if err != nil {
		return err
	}
	if f.State != schema.Open && f.State != schema.Acknowledged {
		return fmt.Errorf("finding %s is %s: only an open one can be acknowledged", f.ID, f.State)
	}
	if err := db.Acknowledge(ctx, f, c.By, c.Note); err != nil {
		return err
	}
	result, err := query.Audit(ctx, db, store.Filter{IDs: []string{f.ID}, Groups: []string{f.Group}, Topics: []string{f.Topic}})
	if err != nil {
		return err
	}
	return result.Write(os.Stdout, os.Stderr, format)
}
