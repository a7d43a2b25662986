// Command commitaudit names the Kafka records that were committed early, lost,
// processed twice, or are about to leave their replay window.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/commitaudit/commitaudit/analyzers"
	"github.com/commitaudit/commitaudit/internal/engine"
	"github.com/commitaudit/commitaudit/internal/render"
	"github.com/commitaudit/commitaudit/schema"
)

const (
	exitFindings = 1
	exitError    = 2
)

// errFindings ends a command that has done its job and found a fault.
var errFindings = errors.New("open findings")

// credentials finds those of a DSN that was typed in the wrong place, and so is repeated in an error.
var credentials = regexp.MustCompile(`://\S*@`)

type commandLine struct {
	Config configFile `help:"YAML file of flags, clusters and policies. Flags win over variables, and variables over the file." placeholder:"FILE"`

	Demo       demoCommand       `cmd:"" help:"Run sound and faulty consumers through the whole pipeline, and show what it caught."`
	Check      checkCommand      `cmd:"" help:"Judge OTLP JSON files, with no database."`
	Serve      serveCommand      `cmd:"" help:"Receive spans, store them and analyze them."`
	Doctor     doctorCommand     `cmd:"" help:"Say why nothing shows: which spans arrive, what they lack, and the next step."`
	Import     importCommand     `cmd:"" help:"Load OTLP JSON files into the store, and judge them as check would."`
	Export     exportCommand     `cmd:"" help:"Write a group's evidence out as a file that check reads."`
	Findings   findingsCommand   `cmd:"" help:"List the findings in the store."`
	Groups     groupsCommand     `cmd:"" help:"List each group's state, lag and coverage."`
	Windows    windowsCommand    `cmd:"" help:"List the records that are still owed, and the time left to replay them."`
	Trace      traceCommand      `cmd:"" help:"Tell one record's story."`
	Explain    explainCommand    `cmd:"" help:"List the kinds of finding, or explain one."`
	ReplayPlan replayPlanCommand `cmd:"" help:"Write a plan for replaying records that a person can review, or verify one."`
	Report     reportCommand     `cmd:"" help:"Write a period's anomalies as text, Markdown, JSON or HTML."`
	Dashboards dashboardsCommand `cmd:"" help:"Write Grafana's dashboards, alert rules and provisioning files."`
	SQL        sqlCommand        `cmd:"" name:"sql" help:"Run read-only SQL on the store."`
	Version    versionCommand    `cmd:"" help:"Print the version."`
}

func main() {
	engine.RunIfChild()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	err := run(ctx, hidePasswords())
	if errors.Is(err, errFindings) {
		os.Exit(exitFindings)
	}
	if err != nil {
		for line := range strings.Lines(credentials.ReplaceAllString(err.Error(), "://***@")) {
			fmt.Fprintln(os.Stderr, "commitaudit:", render.Plain(strings.TrimSpace(line)))
		}
		os.Exit(exitError)
	}
}

func run(ctx context.Context, args []string) error {
	if err := unsetEmptyVariables(); err != nil {
		return err
	}
	parser, err := kong.New(&commandLine{},
		kong.Name("commitaudit"),
		kong.Description("Names the Kafka records that were committed early, lost, processed twice, or are about to expire."),
		kong.DefaultEnvars(variablePrefix),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true}),
		kong.Vars{"kinds": words(analyzers.Kinds()), "severities": words(schema.Severities), "states": words(schema.States)},
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(slog.New(slog.NewTextHandler(os.Stderr, nil))),
	)
	if err != nil {
		return err
	}
	if len(args) == 0 {
		args = []string{"--help"}
	} else if args[0] == "help" {
		args = append(args[1:], "--help")
	}
	command, err := parser.Parse(args)
	if err != nil {
		return fmt.Errorf("%w (see --help)", err)
	}
	return command.Run()
}

// words lists the values of a flag.
func words[Word ~string](values []Word) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ",")
}
