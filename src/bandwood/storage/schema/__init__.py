"""What each part stores in today's format. These names belong to the file, and not to the code.

A change to any of them needs a higher FORMAT and a migration.
"""

FORMAT = 2
