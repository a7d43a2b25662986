package commitaudit;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.aopalliance.aop.Advice;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.apache.kafka.clients.producer.Producer;
import org.springframework.aop.IntroductionInfo;
import org.springframework.aop.IntroductionInterceptor;
import org.springframework.aop.framework.AbstractAdvisingBeanPostProcessor;
import org.springframework.aop.support.NameMatchMethodPointcutAdvisor;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.BeanFactoryAware;
import org.springframework.kafka.config.AbstractKafkaListenerContainerFactory;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaProducerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.core.ProducerPostProcessor;
import org.springframework.kafka.listener.ConsumerAwareRecordRecoverer;
import org.springframework.kafka.listener.ConsumerRecordRecoverer;
import org.springframework.kafka.listener.DelegatingMessageListener;
import org.springframework.kafka.listener.adapter.AsyncRepliesAware;

/**
 * Audits the record and batch listeners of every listener container factory, with the dead letters, retry copies
 * and transactions of their threads. Declare it as a static bean, or import it.
 */
@SuppressWarnings("serial")
public final class SpringAudit extends AbstractAdvisingBeanPostProcessor implements BeanFactoryAware {
  private transient SpringCopies copies;

  /** The proxy names its target, because the container looks there for the adapter that it has to set up. */
  private final class ListenerAdvice implements IntroductionInterceptor, IntroductionInfo {
    @Override
    public Object invoke(MethodInvocation invocation) throws Throwable {
      return switch (invocation.getMethod().getName()) {
        case "onMessage" -> ListenerCall.around(invocation, copies);
        case "getDelegate" -> invocation.getThis();
        case "isAsyncReplies" -> invocation.getThis() instanceof AsyncRepliesAware listener && listener.isAsyncReplies();
        default -> invocation.proceed();
      };
    }

    @Override
    public Class<?>[] getInterfaces() {
      return new Class<?>[] {DelegatingMessageListener.class};
    }

    @Override
    public boolean implementsInterface(Class<?> type) {
      return type == DelegatingMessageListener.class;
    }
  }

  /** A transaction belongs to the consumer of the thread that begins it. */
  private record ProducerAudit<K, V>(SpringCopies copies) implements ProducerPostProcessor<K, V> {
    @Override
    public Producer<K, V> apply(Producer<K, V> producer) {
      return AuditedProducer.wrap(producer, AuditInterceptor::lastPolled, copies);
    }
  }

  /** Takes a listener's return as the end of its work. A commit from inside a listener stays undecided. */
  public SpringAudit() {}

  /**
   * Also names the work: methods, of beans of this type, that listeners call on their own thread. A commit
   * from inside a listener is then early if it was sent before the last such call returned.
   */
  public static SpringAudit withWork(Class<?> type, String... methods) {
    for (String name : methods) {
      if (Arrays.stream(type.getMethods()).noneMatch(method -> method.getName().equals(name))) {
        throw new IllegalArgumentException(type.getName() + " has no public method " + name);
      }
    }
    NameMatchMethodPointcutAdvisor work = new NameMatchMethodPointcutAdvisor((MethodInterceptor) invocation -> {
      Object result = invocation.proceed();
      ListenerCall.workEnded();
      return result;
    });
    work.setClassFilter(type::isAssignableFrom);
    work.setMappedNames(methods.length == 0 ? new String[] {"*"} : methods);
    SpringAudit audit = new SpringAudit();
    audit.advisor = work;
    audit.setProxyTargetClass(true);
    audit.setBeforeExistingAdvisors(true); // So that the work includes its transaction's commit.
    return audit;
  }

  /** For a recoverer of your own: reports a record as dead-lettered once it has returned, or the write as failed if it throws. */
  public static ConsumerAwareRecordRecoverer deadLettering(ConsumerRecordRecoverer recoverer) {
    return (record, consumer, failure) -> {
      Delivery delivery = Delivery.markSelfReported(record);
      Forwarding forwarding = delivery == null ? null : Forwarding.afterFailure(record, delivery, Outcome.DEAD_LETTERED);
      RuntimeException thrown = null;
      try {
        if (recoverer instanceof ConsumerAwareRecordRecoverer aware) {
          aware.accept(record, consumer, failure);
        } else {
          recoverer.accept(record, failure);
        }
      } catch (RuntimeException e) {
        thrown = e;
      }
      // An audited producer that saw the write knows more of it.
      if (forwarding != null && delivery.forwardings.get() == forwarding.number) {
        forwarding.end(null, thrown);
      }
      if (thrown != null) {
        throw thrown;
      }
    };
  }

  @Override
  public void setBeanFactory(BeanFactory beans) {
    copies = new SpringCopies(beans);
  }

  @Override
  public Object postProcessBeforeInitialization(Object bean, String name) {
    if (bean instanceof AbstractKafkaListenerContainerFactory<?, ?, ?> factory && factory.getConsumerFactory() != null) {
      audit(factory.getConsumerFactory());
      List<Advice> chain = new ArrayList<>(List.of(factory.getContainerProperties().getAdviceChain()));
      chain.add(0, new ListenerAdvice());
      factory.getContainerProperties().setAdviceChain(chain.toArray(Advice[]::new));
    }
    Object producers = bean instanceof KafkaTemplate<?, ?> template ? template.getProducerFactory() : bean;
    if (producers instanceof DefaultKafkaProducerFactory<?, ?> factory) {
      audit(factory);
    }
    return bean;
  }

  private <K, V> void audit(DefaultKafkaProducerFactory<K, V> producers) {
    if (producers.getPostProcessors().stream().noneMatch(ProducerAudit.class::isInstance)) {
      producers.addPostProcessor(new ProducerAudit<>(copies));
    }
  }

  /** Factories may share their consumer factory: both steps can be repeated. */
  private static <K, V> void audit(ConsumerFactory<K, V> consumers) {
    consumers.updateConfigs(CommitAudit.interceptorProperty(consumers.getConfigurationProperties()));
    consumers.addPostProcessor(CommitAudit::wrap);
  }
}
