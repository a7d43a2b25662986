package main

import "errors"

type replayPlanCommand struct{}

func (replayPlanCommand) Run() error { return errors.New("not built yet") }
