package fleet

import (
	"encoding/binary"
	"errors"

	"github.com/lakectl/lakectl/pkg/maintenance"
)

// mostBatchBytes keeps a batch below the size at which Temporal warns of a payload. It holds about 10,000 small tasks, or 300,000 files.
const mostBatchBytes = 450 << 10

// batch is the first tasks of a list, packed to travel in one payload. The others are listed again when these are done.
type batch struct {
	Origin maintenance.Origin
	// Tables has the tasks' names, by id.
	Tables map[int64]string
	Tasks  []packedTask
	// Whole means that the list had no other task.
	Whole bool
}

type packedTask struct {
	Table    int64 `json:"t"`
	FileSize int64 `json:"s,omitempty"`
	// Files has the step from each id to the next, as varints.
	Files []byte `json:"f"`
}

func pack(tasks []maintenance.Task) batch {
	const bytesPerEntry = 36
	b := batch{Tables: map[int64]string{}}
	size := 0
	for _, task := range tasks {
		packed := packedTask{Table: task.TableID, FileSize: task.FileSize}
		var previous int64
		for _, id := range task.Files {
			packed.Files = binary.AppendVarint(packed.Files, id-previous)
			previous = id
		}
		size += bytesPerEntry + len(packed.Files)*4/3 // in base64
		if _, named := b.Tables[task.TableID]; !named {
			size += bytesPerEntry + len(task.Table)
		}
		if size > mostBatchBytes {
			return b
		}
		b.Origin = task.Origin
		b.Tables[task.TableID] = task.Table
		b.Tasks = append(b.Tasks, packed)
	}
	b.Whole = true
	return b
}

func (p packedTask) unpack(origin maintenance.Origin, rewrite, cluster bool) (maintenance.Task, error) {
	task := maintenance.Task{
		Version: maintenance.TaskVersion, Origin: origin, TableID: p.Table, Rewrite: rewrite, Cluster: cluster, FileSize: p.FileSize,
	}
	var id int64
	for rest := p.Files; len(rest) > 0; {
		step, length := binary.Varint(rest)
		if length <= 0 {
			return task, errors.New("a task's list of files is malformed")
		}
		id += step
		task.Files = append(task.Files, id)
		rest = rest[length:]
	}
	return task, nil
}
