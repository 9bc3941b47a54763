"""What a model can do in a project, and the guards on it. This file imports nothing, so that start-up stays cheap.

table       the six tools, declared once, and the check of their arguments
approval    `Proposal`, `Approval`, `Approver`
toolbox     `Toolbox`, which runs a call; its `workspace`, `shell` and `history` serve other features too
workspace   containment, protected folders, secrets, the list of files
shell       running a command
history     undo, and the diff of what was changed
"""
