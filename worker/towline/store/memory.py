"""What a namespace keeps in Redis's memory."""

from towline.model.records import MemoryStatus
from towline.store.scripts import Nothing, Script, StoredMemory, memory_status
from towline.store.section import Section

READ_MEMORY = Script[Nothing, StoredMemory]("memory.read_memory")


class Memory(Section):
    async def status(self) -> MemoryStatus:
        return memory_status(await READ_MEMORY.call(self._transport, {}))
