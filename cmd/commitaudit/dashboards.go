package main

import "errors"

type dashboardsCommand struct{}

func (dashboardsCommand) Run() error { return errors.New("not built yet") }
