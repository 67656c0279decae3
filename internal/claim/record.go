package claim

import (
	"github.com/lockdir/lockdir/internal/keydir"
	"github.com/lockdir/lockdir/store"
)

// Abandoned implements [store.Recorder].
func (c *Claim) Abandoned() (writer store.Party, found bool, err error) {
	err = c.file.Peek(func(k *keydir.Key) error {
		records, err := k.Records()
		if err != nil {
			return err
		}
		c.records = records
		if len(records) > 0 {
			writer, found = k.Writer(records[len(records)-1]), true
		}
		return k.InPlace() // A directory that was moved away says nothing of the key.
	})
	return writer, found, err
}

// Repaired implements [store.Recorder].
func (c *Claim) Repaired() error {
	if err := c.Verify(); err != nil {
		return err
	}
	return c.file.Peek(func(k *keydir.Key) error { return k.Forget(c.records) })
}

// Abandon implements [store.Recorder].
func (c *Claim) Abandon() error { return c.release(true) }
