package attempt

import "sync"

const memoryBytes = 16 << 20

// Memory has a worker's latest successes, by run key. The zero value is ready, and safe for concurrent use.
type Memory struct {
	mu     sync.Mutex
	byKey  map[string]Completion
	oldest []remembered
	bytes  int
}

type remembered struct {
	key   string
	bytes int
}

// Recall returns what the run did, if it has succeeded here lately.
func (m *Memory) Recall(key string) (Completion, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	done, ok := m.byKey[key]
	return done, ok
}

// Remember keeps what an attempt that has succeeded did, unless it emitted too much.
func (m *Memory) Remember(key string, a *Attempt) {
	done, subtaskBytes := a.Completion()
	if subtaskBytes > rememberedBytes || (subtaskBytes > 0 && done.Subtasks == nil) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byKey == nil {
		m.byKey = map[string]Completion{}
	}
	if _, ok := m.byKey[key]; ok {
		return
	}
	entry := remembered{key, len(key) + len(done.Result) + subtaskBytes + 192}
	m.byKey[key], m.oldest, m.bytes = done, append(m.oldest, entry), m.bytes+entry.bytes
	for m.bytes > memoryBytes {
		delete(m.byKey, m.oldest[0].key)
		m.bytes, m.oldest = m.bytes-m.oldest[0].bytes, m.oldest[1:]
	}
}
