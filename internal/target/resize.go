package target

import (
	"bytes"
	"cmp"
	"errors"

	"ramswap/internal/plumbing/conf"
	"ramswap/internal/target/config"
	"ramswap/internal/target/lender"
)

// rewrite is a new size in a client's file. It is saved first, so that the service goes on with it after a kill.
type rewrite struct {
	client        string
	before, after conf.File
}

// completeOrUndo takes the outcome of applying the new file, and waits for the client. With no new size there is nothing to wait for.
func (r rewrite) completeOrUndo(changes Changes, err error, options Options) (Changes, error) {
	if r.client == "" || options.Force {
		return changes, err
	}
	if err == nil {
		err = cmp.Or(this.FollowResize(r.client, readConfig, options.say, &changes))
	}
	if err == nil || !r.isInPlace() {
		return changes, err
	}
	if stuck := this.Locked(func() error { return r.undo(options) }); stuck != nil {
		err = errors.Join(stuck, err)
	}
	return changes, err
}

// awaitEarlierResize waits for a change of size that was under way already, so that a caller can go on to a mirror's next target.
// One that the client refuses stays pending, since this command did not ask for it.
func awaitEarlierResize(client string, changes Changes, options Options) (Changes, error) {
	_, err := this.FollowResize(client, readConfig, options.say, &changes)
	return changes, err
}

func readConfig() (config.Config, error) {
	_, c, err := load()
	return c, err
}

// isInPlace is false if the file was never saved, or somebody has changed it since.
func (r rewrite) isInPlace() bool {
	tree, err := conf.LoadTree(configPath)
	now, found := tree.Find(r.after.Path)
	return err == nil && found && bytes.Equal(now.Text, r.after.Text) && !bytes.Equal(now.Text, r.before.Text)
}

func (r rewrite) undo(options Options) error {
	if !r.isInPlace() {
		return nil
	}
	if err := this.AskForReload(); err != nil {
		return err
	}
	if err := r.before.Save(); err != nil {
		return err
	}
	c, err := readConfig()
	if err == nil {
		_, err = this.Converge(c, lender.Manner{Say: options.say, BackOff: true})
	}
	return err
}
