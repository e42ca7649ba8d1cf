package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// record is a JSON object.
type record = map[string]any

// refusal is an error as the specification has it.
type refusal struct {
	Message string `json:"message"`
	Type    string `json:"type"`
	Code    int    `json:"code"`
}

func (r *refusal) Error() string { return r.Message }

func refuse(status int, kind, format string, args ...any) *refusal {
	return &refusal{Message: fmt.Sprintf(format, args...), Type: kind, Code: status}
}

func badRequest(format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, "BadRequestException", format, args...)
}

func noSuchTable(name string) *refusal {
	return refuse(http.StatusNotFound, "NoSuchTableException", "no table %s is served", name)
}

func (r *refusal) send(w http.ResponseWriter) {
	if r.Code == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	sendJSON(w, r.Code, record{"error": r})
}

func sendJSON(w http.ResponseWriter, status int, value any) {
	text, _ := json.Marshal(value) // numbers and strings cannot fail
	send(w, status, text)
}

// send gives the client its whole time from now on, however long the answer took to make.
func send(w http.ResponseWriter, status int, text []byte) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(answerTime))
	if text != nil {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	}
	w.WriteHeader(status)
	_, _ = w.Write(text) // A client that has gone needs no answer.
}
