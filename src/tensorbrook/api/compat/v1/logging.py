"""`tf.compat.v1.logging`."""

import logging as _logging

from tensorbrook.lib import diagnostics as _diagnostics
from tensorbrook.lib.logs import log_every_n as log_every_n
from tensorbrook.lib.logs import log_first_n as log_first_n
from tensorbrook.lib.logs import log_if as log_if
from tensorbrook.lib.logs import set_verbosity as set_verbosity

_logger = _diagnostics.get_logger()
DEBUG, INFO, WARN, ERROR, FATAL = _logging.DEBUG, _logging.INFO, _logging.WARNING, _logging.ERROR, _logging.CRITICAL
debug, info, warning, error, fatal = _logger.debug, _logger.info, _logger.warning, _logger.error, _logger.critical
log, vlog, warn, get_verbosity = _logger.log, _logger.log, _logger.warning, _logger.getEffectiveLevel
