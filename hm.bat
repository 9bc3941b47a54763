@echo off
setlocal DisableDelayedExpansion
rem Only PATH is searched, never the current folder. py is preferred: python may be the Store's stub.
set "HM_PYTHON="
for %%P in (python.exe) do if not "%%~$PATH:P"=="" set HM_PYTHON="%%~$PATH:P"
for %%P in (py.exe) do if not "%%~$PATH:P"=="" set HM_PYTHON="%%~$PATH:P" -3
if not defined HM_PYTHON (>&2 echo Hivemind needs Python 3.8 or later on PATH.& exit /b 1)
%HM_PYTHON% "%~dp0hivemind.py" %*
exit /b %errorlevel%
