"""The coding agent. This file imports nothing, so that the gateway can use `calls` without paying for the rest.

loop        `Agent`: a turn is ask, act, and again
asking      getting a usable reply: retries, and the rescue under a JSON schema
dictation   having short files written out in full, for a model whose calls fail
calls       the tool calls that a model wrote as text
progress    noticing that the work goes in circles; coach says what the model is then told
order       whether a prompt asks for a change, and of which files
context     how full the window is; compaction says what is kept when it fills
routing     which route a conversation is on
briefing    the system prompt: instructions, memory, skills
hints       the files that bear on the first prompt
hooks       the user's commands before and after a tool
session     a conversation; store and session_file keep it on disk
"""
