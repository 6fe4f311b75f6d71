"""Runs a compute shader on one buffer: `vulkan_runner.py MODULE VALUE...` prints the buffer."""

import sys
from array import array
from pathlib import Path

import vulkan as vk

STORAGE = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
COMPUTE = vk.VK_PIPELINE_BIND_POINT_COMPUTE


def open_device():
    application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 3, 0))
    instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
    queues = [vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1.0])]
    physical = vk.vkEnumeratePhysicalDevices(instance)[0]
    return vk.vkCreateDevice(physical, vk.VkDeviceCreateInfo(pQueueCreateInfos=queues), None)


def mapped_buffer(device, size):
    usage = vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    buffer = vk.vkCreateBuffer(device, vk.VkBufferCreateInfo(size=size, usage=usage), None)
    # Lavapipe has one memory type, which is coherent.
    needed = vk.vkGetBufferMemoryRequirements(device, buffer).size
    memory = vk.vkAllocateMemory(device, vk.VkMemoryAllocateInfo(allocationSize=needed), None)
    vk.vkBindBufferMemory(device, buffer, memory, 0)
    return buffer, vk.vkMapMemory(device, memory, 0, size, 0)


def bind(device, buffer):
    binding = vk.VkDescriptorSetLayoutBinding(
        descriptorType=STORAGE, descriptorCount=1, stageFlags=vk.VK_SHADER_STAGE_COMPUTE_BIT
    )
    info = vk.VkDescriptorSetLayoutCreateInfo(pBindings=[binding])
    layouts = [vk.vkCreateDescriptorSetLayout(device, info, None)]
    sizes = [vk.VkDescriptorPoolSize(type=STORAGE, descriptorCount=1)]
    info = vk.VkDescriptorPoolCreateInfo(maxSets=1, pPoolSizes=sizes)
    pool = vk.vkCreateDescriptorPool(device, info, None)
    info = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=layouts)
    sets = vk.vkAllocateDescriptorSets(device, info)
    whole = [vk.VkDescriptorBufferInfo(buffer=buffer, range=vk.VK_WHOLE_SIZE & (1 << 64) - 1)]
    write = vk.VkWriteDescriptorSet(
        dstSet=sets[0], descriptorCount=1, descriptorType=STORAGE, pBufferInfo=whole
    )
    vk.vkUpdateDescriptorSets(device, 1, [write], 0, None)
    info = vk.VkPipelineLayoutCreateInfo(pSetLayouts=layouts)
    return vk.vkCreatePipelineLayout(device, info, None), sets


def dispatch(device, code, layout, sets):
    info = vk.VkShaderModuleCreateInfo(codeSize=len(code), pCode=code)
    shader = vk.vkCreateShaderModule(device, info, None)
    stage = vk.VkPipelineShaderStageCreateInfo(
        stage=vk.VK_SHADER_STAGE_COMPUTE_BIT, module=shader, pName="main"
    )
    info = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
    pipeline = vk.vkCreateComputePipelines(device, vk.VK_NULL_HANDLE, 1, [info], None)[0]
    pool = vk.vkCreateCommandPool(device, vk.VkCommandPoolCreateInfo(), None)
    info = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
    commands = vk.vkAllocateCommandBuffers(device, info)[0]
    vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
    vk.vkCmdBindPipeline(commands, COMPUTE, pipeline)
    vk.vkCmdBindDescriptorSets(commands, COMPUTE, layout, 0, 1, sets, 0, None)
    vk.vkCmdDispatch(commands, 1, 1, 1)
    vk.vkEndCommandBuffer(commands)
    queue = vk.vkGetDeviceQueue(device, 0, 0)
    vk.vkQueueSubmit(queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], vk.VK_NULL_HANDLE)
    vk.vkQueueWaitIdle(queue)


if __name__ == "__main__":
    values = array("I", map(int, sys.argv[2:])).tobytes()
    device = open_device()
    buffer, contents = mapped_buffer(device, len(values))
    contents[:] = values
    dispatch(device, Path(sys.argv[1]).read_bytes(), *bind(device, buffer))
    print(*array("I", contents[:]))
